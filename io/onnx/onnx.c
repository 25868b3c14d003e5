/* ONNX's row in the table of formats. */
#include "io/onnx/onnx.h"

#include "io/onnx/reader.h"
#include "io/onnx/writer.h"

const fp_model_format fp_onnx_format = {
    "ONNX", ".onnx", fp_onnx_read, fp_onnx_lay_out, .finish = fp_onnx_finish,
};
