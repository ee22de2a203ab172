/* The chosen profile of AWS's two files of settings. */
#ifndef LS_REMOTE_SERVICES_AWS_PROFILE_H
#define LS_REMOTE_SERVICES_AWS_PROFILE_H

#include "base/json.h"

/* The key of the `endpoint_url` under `s3`, in the profile or in its section of services. */
#define LS_AWS_S3_ENDPOINT "s3.endpoint_url"

/* Gives an object of strings, which is empty if there are no such files. */
ls_status ls_aws_profile_read(json_t **out, ls_error *err);

/* The variable if it is set, or else the profile's setting, or NULL. */
const char *ls_aws_setting(const json_t *profile, const char *variable, const char *key);

#endif
