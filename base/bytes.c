#include "base/bytes.h"

#include <string.h>

fp_status fp_bytes_read(fp_bytes bytes, int64_t skip, void *buffer, size_t size, fp_error *err)
{
    if (size == 0)
        return FP_OK;
    if (bytes.source)
        return bytes.source->read(bytes.source, bytes.offset + skip, buffer, size, err);
    memcpy(buffer, (const char *)bytes.memory + skip, size);
    return FP_OK;
}
