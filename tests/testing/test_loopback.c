/* Clusters on one machine keep off each other's ports. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loopback.h"
#include "support/testing.h"

static size_t probes[UINT16_MAX + 1]; /* by port */

/* In place of the C library's. */
int counted_bind(int socket, const struct sockaddr_in *address, socklen_t size) __asm__("bind");
int counted_bind(int socket, const struct sockaddr_in *address, socklen_t size)
{
    if (address->sin_family == AF_INET) probes[ntohs(address->sin_port)]++;
    return (int)syscall(SYS_bind, socket, address, size);
}

/* A cluster whose next search starts at this port. */
static ls_loopback just_before(uint16_t port)
{
    return (ls_loopback){1, {(uint16_t)(port - 1)}, {-1}};
}

TEST(a_claimed_port_is_not_even_probed)
{
    ls_loopback first = {0};
    REQUIRE(ls_loopback_claim(&first, 1));
    const uint16_t port = first.ports[0];
    ls_loopback second = just_before(port);
    REQUIRE(ls_loopback_claim(&second, 1));
    assert_int_not_equal(second.ports[0], port);
    assert_int_equal(probes[port], 1);
    ls_loopback_release(&first);
    ls_loopback_release(&second);
}

TEST(a_port_that_another_program_has_is_passed_over)
{
    ls_loopback cluster = {0};
    REQUIRE(ls_loopback_claim(&cluster, 1));
    const uint16_t port = cluster.ports[0];
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int other_program = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(counted_bind(other_program, &address, sizeof address) == 0);
    ls_loopback_release(&cluster);

    cluster = just_before(port);
    REQUIRE(ls_loopback_claim(&cluster, 1));
    assert_int_not_equal(cluster.ports[0], port);
    ls_loopback_release(&cluster);
    (void)close(other_program);
}

RUN_TESTS(CASE(a_claimed_port_is_not_even_probed),
          CASE(a_port_that_another_program_has_is_passed_over))
