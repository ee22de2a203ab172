/* What links are for. A purpose pairs a dial with an accept. */
#ifndef LS_COMM_CONNECTION_SERVICE_H
#define LS_COMM_CONNECTION_SERVICE_H

#define LS_TEAM_PURPOSE "team"
#define LS_EVALUATOR_PURPOSE "evaluate"
#define LS_KEYS_PURPOSE "keys"
#define LS_DEVICE_PURPOSE "device"
#define LS_OWN_DEVICE_PURPOSE "own device" /* from a client to its own task */
#define LS_SESSION_PREFIX "session "       /* of the team that serves one client */

#define LS_WORK_PURPOSE "work"  /* from a worker to a chief with parameter servers */
#define LS_CHIEF_PURPOSE "lead" /* from that chief to a server */
#define LS_SHARDS_PURPOSE \
    "shards" /* to a task that holds slices; on a server, the job's number follows */

#endif
