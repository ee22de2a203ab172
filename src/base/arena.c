#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"

enum {
    PAGE = 4 << 10,
    HUGE_PAGE = 2 << 20,
    MAPPED_FROM = 256 << 10,
    FIRST_BLOCK = 960,
    SMALL_ALIGNMENT = 16
};

#ifdef __SANITIZE_ADDRESS__
/* A heap block for each allocation lets the sanitizer see overruns. */
static const size_t shared_block_size = 0;
static const size_t mapped_from[] = {64 << 20, 64 << 20};
#else
static const size_t shared_block_size = 16 << 10;
static const size_t mapped_from[] = {MAPPED_FROM, PAGE}; /* by for_threads */
#endif

struct ls_arena_block {
    struct ls_arena_block *previous;
    void *memory;  /* NULL if it follows this in one allocation */
    size_t mapped; /* bytes to unmap, or 0 for heap memory */
};

/* The alignment is a power of two. */
static char *align_up(char *address, size_t alignment)
{
    return address + (-(uintptr_t)address & (alignment - 1));
}

static char *map_block(struct ls_arena_block *block, size_t bytes)
{
    const size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : LS_CACHE_LINE;
    block->mapped = bytes + alignment;
    block->memory =
        mmap(NULL, block->mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block->memory == MAP_FAILED) return NULL; // NOLINT(performance-no-int-to-ptr)
    char *start = align_up(block->memory, alignment);
    /* Table lookups miss the TLB on nearly every row otherwise. Only advice, so it may fail. */
    if (bytes >= HUGE_PAGE) (void)madvise(start, bytes, MADV_HUGEPAGE);
    return start;
}

static char *heap_block(struct ls_arena_block *block, size_t bytes)
{
    if (posix_memalign(&block->memory, LS_CACHE_LINE, bytes) != 0) return NULL;
    return memset(block->memory, 0, bytes);
}

static char *add_block(ls_arena *arena, size_t bytes)
{
    struct ls_arena_block *block = calloc(1, sizeof *block);
    if (!block) return NULL;
    char *start = bytes >= mapped_from[arena->for_threads] ? map_block(block, bytes)
                                                           : heap_block(block, bytes);
    if (!start) {
        free(block);
        return NULL;
    }
    block->previous = arena->blocks;
    arena->blocks = block;
    return start;
}

/* Most arenas hold a few short strings, so the first block is one that malloc has at hand. */
static bool add_shared_block(ls_arena *arena, size_t needed)
{
    const size_t size = !arena->next && needed <= FIRST_BLOCK ? FIRST_BLOCK : shared_block_size;
    struct ls_arena_block *block = malloc(sizeof *block + size);
    if (!block) return false;
    *block = (struct ls_arena_block){.previous = arena->blocks};
    arena->blocks = block;
    arena->next = (char *)(block + 1);
    arena->left = size;
    return true;
}

static char *carve(ls_arena *arena, size_t bytes)
{
    const size_t alignment = bytes >= LS_CACHE_LINE ? LS_CACHE_LINE : SMALL_ALIGNMENT;
    if (arena->left < bytes + alignment && !add_shared_block(arena, bytes + alignment)) return NULL;
    char *start = align_up(arena->next, alignment);
    arena->left -= (size_t)(start - arena->next) + bytes;
    arena->next = start + bytes;
    /* GCC would turn memset into a `rep stos`, which takes longer to start than this to finish. */
    explicit_bzero(start, bytes);
    return start;
}

void *ls_arena_alloc(ls_arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    char *memory = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        bytes = SIZE_MAX;
    else if (bytes < shared_block_size / 4)
        memory = carve(arena, ls_max(bytes, 1));
    else
        memory = add_block(arena, ls_max(bytes, 1));
    if (!memory && !arena->failed) {
        arena->failed = true;
        arena->failed_bytes = bytes;
    }
    return memory;
}

char *ls_arena_text(ls_arena *arena, const char *text, size_t length)
{
    char *copy = ls_arena_alloc(arena, length + 1, 1);
    if (copy && length > 0) memcpy(copy, text, length);
    return copy;
}

char *ls_arena_vformat(ls_arena *arena, const char *format, va_list values)
{
    va_list again;
    va_copy(again, values);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, values) + 1;
    char *text = ls_arena_alloc(arena, size, 1);
    if (text) (void)vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *ls_arena_format(ls_arena *arena, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = ls_arena_vformat(arena, format, values);
    va_end(values);
    return text;
}

void ls_arena_release(ls_arena *arena)
{
    struct ls_arena_block *block = arena->blocks;
    while (block) {
        struct ls_arena_block *previous = block->previous;
        if (block->mapped)
            (void)munmap(block->memory, block->mapped);
        else
            free(block->memory);
        free(block);
        block = previous;
    }
    *arena = (ls_arena){0};
}
