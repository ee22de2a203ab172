/* Only text and bytes are judged here: no socket is opened. */
#include <arpa/inet.h>

#include "base/text/url.h"
#include "remote/http/metadata_address.h"
#include "support/testing.h"

static void a_public_name_has_no_secret(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"https://h/a.csv?sig=x/y@z", "https://h/a.csv"},
                                           {"https://u:p@ss@h:1/a@b#c", "https://h:1/a@b"},
                                           {"https://h?to=a@b", "https://h"},
                                           {"s3://b/part-?#1.csv", "s3://b/part-?#1.csv"},
                                           {"a/b://u@c?d", "a/b://u@c?d"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(ls_public_name_of(cases[i][0]).text, cases[i][1]);
}

static void escaping_follows_the_rules_of_signatures(void **state)
{
    (void)state;
    ls_arena arena = {0};
    assert_string_equal(ls_url_escape(&arena, "aZ9-._~/ =+*\xc3\xa9", "/"),
                        "aZ9-._~/%20%3D%2B%2A%C3%A9");
    assert_string_equal(ls_url_escape(&arena, "a/b", ""), "a%2Fb");
    ls_arena_release(&arena);
}

static bool is_metadata(const char *text)
{
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &four.sin_addr) == 1)
        return ls_is_metadata_address((const struct sockaddr *)&four);
    assert_int_equal(inet_pton(AF_INET6, text, &six.sin6_addr), 1);
    return ls_is_metadata_address((const struct sockaddr *)&six);
}

static void metadata_addresses_are_known(void **state)
{
    (void)state;
    static const char *const barred[] = {
        "169.254.169.254", "169.254.170.2", "100.100.100.200",       "fd00:ec2::254",
        "fd20:ce::254",    "fe80::1",       "::ffff:169.254.169.254"};
    static const char *const allowed[] = {"127.0.0.1", "169.253.0.1", "::1", "fd00::1"};
    for (size_t i = 0; i < sizeof barred / sizeof *barred; i++)
        assert_true(is_metadata(barred[i]));
    for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++)
        assert_false(is_metadata(allowed[i]));
}

RUN_TESTS(CASE(a_public_name_has_no_secret), CASE(escaping_follows_the_rules_of_signatures),
          CASE(metadata_addresses_are_known))
