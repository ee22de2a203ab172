/* Proven tasks that wait to be accepted. Their heartbeats go on, so whoever would wait in vain must
 * be sent away. */
#include <stdio.h>

#include "comm/connection/endpoint.h"

static void send_away(ls_link *link, const ls_error *why)
{
    ls_link_part(link, LS_FRAME_GOODBYE, why);
    link->stage = LS_LINK_RELEASED;
}

static char *find_offer(ls_node *node, const char *purpose)
{
    for (size_t i = 0; i < LS_MOST_OFFERS; i++)
        if (strcmp(node->offers[i], purpose) == 0) return node->offers[i];
    return NULL;
}

static const char *advice_for(const char *purpose)
{
    if (strcmp(purpose, LS_DEVICE_PURPOSE) == 0)
        return "run 'lockstep worker' there to use its devices";
    if (strcmp(purpose, LS_EVALUATOR_PURPOSE) == 0)
        return "an evaluator needs 'lockstep train' to run there";
    if (strncmp(purpose, LS_SESSION_PREFIX, strlen(LS_SESSION_PREFIX)) == 0)
        return "the client's session there has ended";
    if (strncmp(purpose, LS_SHARDS_PURPOSE, strlen(LS_SHARDS_PURPOSE)) == 0)
        return "it does not serve this job, which has probably ended";
    return "to work as a team, give every task the same command and the same cluster";
}

void ls_lobby_screen(ls_link *link)
{
    ls_node *node = link->node;
    const char *purpose = link->theirs.purpose;
    if (link->stage != LS_LINK_WAITING) return;
    ls_error why;
    if (*node->occupation && !find_offer(node, purpose))
        ls_error_set(&why, LS_CONFLICT, "%s %s; %s", link->ours.name, node->occupation,
                     advice_for(purpose));
    else if (!link->ending && node->unwanted && strcmp(purpose, node->unwanted) == 0)
        ls_error_set(&why, LS_CONFLICT,
                     "%s has no place for %s, as its %s is complete; check that no two tasks have "
                     "one index, and that all were given the same cluster",
                     link->ours.name, link->theirs.name, purpose);
    else
        return;
    send_away(link, &why);
}

static void screen_all(ls_node *node)
{
    for (ls_link *link = node->links; link; link = link->next)
        ls_lobby_screen(link);
}

void ls_lobby_refuse(ls_node *node, const char *purpose)
{
    node->unwanted = purpose;
    screen_all(node);
}

/* Teams meet before they read any data, so no scan can make one late. An evaluator has to wait for
 * the team, or for its own predecessor to time out, and the chief's end dismisses it. */
void ls_lobby_age(ls_link *link, double seconds)
{
    if (link->stage != LS_LINK_WAITING || link->parting ||
        strcmp(link->theirs.purpose, LS_EVALUATOR_PURPOSE) == 0)
        return;
    const double patience = 1e-3 * (double)link->theirs.timeout_ms;
    link->waited += seconds;
    if (link->waited <= patience) return;
    ls_error why;
    ls_error_set(&why, LS_IO_ERROR,
                 "%s is alive, but did not turn to %s within %g s; check that every task makes the "
                 "same calls, or raise --timeout",
                 link->ours.name, link->theirs.name, patience);
    send_away(link, &why);
}

void ls_node_offer(ls_node *node, const char *purpose)
{
    ls_node_lock(node);
    char *place = find_offer(node, "");
    if (place) (void)snprintf(place, LS_PURPOSE_SIZE, "%s", purpose);
    ls_node_unlock(node);
}

void ls_node_withdraw(ls_node *node, const char *purpose)
{
    ls_node_lock(node);
    char *place = find_offer(node, purpose);
    if (place) *place = '\0';
    screen_all(node);
    ls_node_unlock(node);
}

void ls_node_declare(ls_node *node, const char *occupation)
{
    ls_node_lock(node);
    (void)snprintf(node->occupation, sizeof node->occupation, "%s", occupation);
    screen_all(node);
    ls_node_unlock(node);
}
