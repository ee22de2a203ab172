/* The names of services. A service name pairs a dial with an accept. */
#ifndef LS_COMM_CONNECTION_SERVICE_H
#define LS_COMM_CONNECTION_SERVICE_H

#define LS_COMM_SERVICE "worker group"
#define LS_EVALUATOR_SERVICE "evaluate"
#define LS_KEYS_SERVICE "keys"
#define LS_DEVICE_SERVICE "device"
#define LS_OWN_DEVICE_SERVICE "own device" /* from a client to its own task */
#define LS_SESSION_PREFIX "session "       /* of the communicator that serves one client */

#define LS_WORK_SERVICE "work"  /* from a worker to a chief with parameter servers */
#define LS_CHIEF_SERVICE "lead" /* from that chief to a server */
#define LS_SHARDS_SERVICE \
    "shards" /* to a task that holds slices; on a server, the job's number follows */

#endif
