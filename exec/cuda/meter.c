/* What we hold on the card, as NVML sees it. */
#include "exec/cuda/card.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/size.h"

/* The library comes with the driver, but many toolkits lack its header. This much of it is frozen.
 */
enum { NVML_SUCCESS };
typedef struct nvml_device *nvmlDevice_t;
typedef struct {
    unsigned long long total, free, used;
} nvmlMemory_t;
typedef struct {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId, computeInstanceId;
} nvmlProcessInfo_t;

struct fp_meter {
    int (*start)(void), (*stop)(void);
    int (*find)(const char *bus, nvmlDevice_t *device);
    int (*get_memory)(nvmlDevice_t device, nvmlMemory_t *memory);
    int (*get_processes)(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *processes);
    nvmlDevice_t device;
    int64_t used_before; /* by all processes */
    int64_t own_before;
};

static int64_t used_by_all(const struct fp_meter *self)
{
    nvmlMemory_t memory;
    return self->get_memory(self->device, &memory) == NVML_SUCCESS ? (int64_t)memory.used
                                                                   : FP_NO_SIZE;
}

/* Not known in a container, where NVML gives other process ids than we have. */
static int64_t used_by_us(const struct fp_meter *self)
{
    nvmlProcessInfo_t processes[64];
    unsigned count = FP_COUNT(processes);
    if (self->get_processes(self->device, &count, processes) != NVML_SUCCESS)
        return FP_NO_SIZE;
    for (unsigned i = 0; i < count; i++)
        if (processes[i].pid == (unsigned)getpid())
            return (int64_t)processes[i].usedGpuMemory;
    return FP_NO_SIZE;
}

struct fp_meter *fp_meter_open(int index)
{
    struct fp_meter *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    const fp_import imports[] = {
        {"nvmlInit_v2", &self->start},
        {"nvmlShutdown", &self->stop},
        {"nvmlDeviceGetHandleByPciBusId_v2", &self->find},
        {"nvmlDeviceGetMemoryInfo", &self->get_memory},
        {"nvmlDeviceGetComputeRunningProcesses_v3", &self->get_processes},
    };
    fp_error unused;
    if (fp_library_open("libnvidia-ml.so.1", imports, FP_COUNT(imports), &unused) != FP_OK ||
        self->start() != NVML_SUCCESS) {
        free(self);
        return NULL;
    }
    char bus[32];
    if (cudaDeviceGetPCIBusId(bus, sizeof bus, index) != cudaSuccess ||
        self->find(bus, &self->device) != NVML_SUCCESS ||
        (self->used_before = used_by_all(self)) == FP_NO_SIZE) {
        fp_meter_close(self);
        return NULL;
    }
    self->own_before = fp_max(used_by_us(self), 0);
    return self;
}

void fp_meter_close(struct fp_meter *meter)
{
    if (meter)
        meter->stop();
    free(meter);
}

int64_t fp_meter_bytes(const struct fp_meter *meter)
{
    if (!meter)
        return FP_NO_SIZE;
    int64_t own = used_by_us(meter);
    return fp_max(own >= 0 ? own - meter->own_before : used_by_all(meter) - meter->used_before,
                  FP_NO_SIZE);
}
