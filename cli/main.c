#include "cli.h"

int main(int argc, const char **argv)
{
    return run_program((word_list){0}, (word_list){argv + 1, argc > 1 ? (size_t)argc - 1 : 0});
}
