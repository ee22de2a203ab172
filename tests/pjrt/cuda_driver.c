/* Stands in for libcuda.so.1. DRIVER_BUSES has a letter for the PCI bus of each visible GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

enum { SUCCESS = 0, NOT_INITIALIZED = 3, INVALID_DEVICE = 101 };

static const char *buses;

// NOLINTBEGIN(readability-identifier-naming)
EXPORTED int cuInit(unsigned flags);
EXPORTED int cuDeviceGet(int *device, int ordinal);
EXPORTED int cuDeviceGetPCIBusId(char *text, int size, int device);

int cuInit(unsigned flags)
{
    buses = getenv("DRIVER_BUSES");
    return buses && flags == 0 ? SUCCESS : NOT_INITIALIZED;
}

int cuDeviceGet(int *device, int ordinal)
{
    if (!buses) return NOT_INITIALIZED;
    if ((size_t)ordinal >= strlen(buses)) return INVALID_DEVICE;
    *device = (unsigned char)buses[ordinal];
    return SUCCESS;
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
    (void)snprintf(text, (size_t)size, "0000:%02x:00.0", (unsigned)device);
    return SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
