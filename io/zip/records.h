/* The fixed parts of a zip file, as PKWARE's APPNOTE gives them. Numbers are little-endian. */
#ifndef FP_IO_ZIP_RECORDS_H
#define FP_IO_ZIP_RECORDS_H

enum {
    LOCAL_MAGIC = 0x04034b50,
    LOCAL_BYTES = 30,
    CENTRAL_MAGIC = 0x02014b50,
    CENTRAL_BYTES = 46,
    END_MAGIC = 0x06054b50,
    END_BYTES = 22,
    END64_MAGIC = 0x06064b50,
    END64_BYTES = 56,
    LOCATOR_MAGIC = 0x07064b50,
    LOCATOR_BYTES = 20,
    ZIP64_FIELD = 1,
};

/* In a 32-bit field: the value is in the zip64 field. */
#define SEE_ZIP64 INT64_C(0xffffffff)

#endif
