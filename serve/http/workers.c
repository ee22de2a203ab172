#include "http/workers.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/routes.h"

STAILQ_HEAD(job_list, job);

typedef struct worker {
    workers *team;
    pthread_t thread;
    json_reader *json;
} worker;

struct workers {
    const service *service;
    void (*finish)(void *context, job *done);
    void *context;
    int bell; /* rings the loop when `done` stops being empty */
    struct event *rung;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct job_list waiting, done;
    bool stopping;

    size_t count;
    worker list[];
};

/* NULL when it is time to stop. */
static job *take_job(workers *self, bool *stopping)
{
    (void)pthread_mutex_lock(&self->lock);
    while (STAILQ_EMPTY(&self->waiting) && !self->stopping)
        (void)pthread_cond_wait(&self->has_work, &self->lock);
    job *next = STAILQ_FIRST(&self->waiting);
    if (next) STAILQ_REMOVE_HEAD(&self->waiting, link);
    *stopping = self->stopping;
    (void)pthread_mutex_unlock(&self->lock);
    return next;
}

static void give_back(workers *self, job *done)
{
    (void)pthread_mutex_lock(&self->lock);
    const bool is_first = STAILQ_EMPTY(&self->done);
    STAILQ_INSERT_TAIL(&self->done, done, link);
    (void)pthread_mutex_unlock(&self->lock);
    if (is_first) (void)eventfd_write(self->bell, 1);
}

static void *work(void *context)
{
    const worker *self = context;
    const service *all = self->team->service;
    bool stopping = false;
    for (job *next = NULL; (next = take_job(self->team, &stopping));) {
        if (stopping || monotonic_time() - next->arrived > all->options->request_timeout)
            exchange_refuse(&next->exchange, STATUS_UNAVAILABLE,
                            "the request's turn did not come in time; try again");
        else
            exchange_answer(&next->exchange, all, self->json);
        give_back(self->team, next);
    }
    return NULL;
}

static void finish_jobs(evutil_socket_t bell, short what, void *context)
{
    (void)what;
    workers *self = context;
    eventfd_t rings = 0;
    (void)eventfd_read(bell, &rings);
    (void)pthread_mutex_lock(&self->lock);
    job *each = STAILQ_FIRST(&self->done);
    STAILQ_INIT(&self->done);
    (void)pthread_mutex_unlock(&self->lock);
    for (job *next = NULL; each; each = next) {
        next = STAILQ_NEXT(each, link);
        self->finish(self->context, each);
    }
}

/* Gives 0, or a value of errno. */
static int start_threads(workers *self, struct event_base *base)
{
    self->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->bell < 0) return errno;
    self->rung = event_new(base, self->bell, EV_READ | EV_PERSIST, finish_jobs, self);
    if (!self->rung || event_add(self->rung, NULL) != 0) return ENOMEM;
    for (; self->count < self->service->options->threads; self->count++) {
        worker *each = &self->list[self->count];
        *each = (worker){.team = self, .json = json_reader_create()};
        const int code = each->json ? pthread_create(&each->thread, NULL, work, each) : ENOMEM;
        if (code == 0) continue;
        json_reader_destroy(each->json);
        return code;
    }
    return 0;
}

ls_status workers_start(struct event_base *base, const service *all,
                        void (*finish)(void *context, job *done), void *context, workers **out,
                        ls_error *err)
{
    workers *self = *out = malloc(sizeof *self + all->options->threads * sizeof(worker));
    if (!self) return FAIL_MEMORY(err);
    *self = (workers){.service = all,
                      .finish = finish,
                      .context = context,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .has_work = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&self->waiting);
    STAILQ_INIT(&self->done);
    const int code = start_threads(self, base);
    if (code == 0) return LS_OK;
    workers_destroy(self);
    *out = NULL;
    return FAIL_AS(err, LS_IO_ERROR, "cannot start the threads: %s; lower --threads",
                   strerror(code));
}

void workers_submit(workers *self, job *next)
{
    (void)pthread_mutex_lock(&self->lock);
    STAILQ_INSERT_TAIL(&self->waiting, next, link);
    (void)pthread_mutex_unlock(&self->lock);
    (void)pthread_cond_signal(&self->has_work);
}

void workers_destroy(workers *self)
{
    if (!self) return;
    (void)pthread_mutex_lock(&self->lock);
    self->stopping = true;
    (void)pthread_mutex_unlock(&self->lock);
    (void)pthread_cond_broadcast(&self->has_work);
    for (size_t i = 0; i < self->count; i++) {
        (void)pthread_join(self->list[i].thread, NULL);
        json_reader_destroy(self->list[i].json);
    }
    finish_jobs(self->bell, 0, self);
    if (self->rung) event_free(self->rung);
    if (self->bell >= 0) (void)close(self->bell);
    free(self);
}
