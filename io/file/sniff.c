/* Files that people bring in the belief that they are models. */
#include "io/file/sniff.h"

#include <string.h>
#include <strings.h>

#include "base/arena.h"

#define EXPORT "export the model with torch.onnx.export or torch.export.save"
#define PICKLE "a Python pickle, such as a PyTorch checkpoint; " EXPORT
#define JSON "JSON text, not a model; give the .onnx or .pt2 file"
#define UNPACK "a compressed file or an archive; unpack it first"
#define WEB_PAGE "a web page, not the file itself; download that from its raw or download link"

/* Each has `magic` at `offset`. */
static const struct {
    size_t offset;
    const char *magic, *verdict;
} impostors[] = {
    {0, "GGUF", "a GGUF file, which holds weights but no graph; " EXPORT},
    {8, "{\"", "a safetensors file, which holds weights but no graph. " FP_EXPORT_CHECKPOINT},
    {0, "\x80\x02", PICKLE},
    {0, "\x80\x03", PICKLE},
    {0, "\x80\x04", PICKLE},
    {0, "\x80\x05", PICKLE},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it to ONNX"},
    {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX"},
    {4, "ORTM", "an onnxruntime .ort file; use the .onnx file that it was made from"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {0, "\x1f\x8b", UNPACK},
    {0, "\x28\xb5\x2f\xfd", UNPACK},
    {0, "\3757zXZ", UNPACK},
    {0, "BZh", UNPACK},
};

/* Each begins with `start`, in either case, after any byte order mark and white space. */
typedef struct {
    const char *start, *verdict;
} opening;

static const opening downloads[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the file itself; run `git lfs pull`"},
    {"/annex/objects/", "a git-annex pointer, not the file itself; run `git annex get`"},
    {"<!doctype", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"<head", WEB_PAGE},
    {"<?xml", "an XML document, such as a server's error message"},
    {NULL},
};

static const opening other_texts[] = {
    {"{\"", JSON},
    {"{\n", JSON},
    {"ir_version", "ONNX in text form; save it in binary form with onnx.save"},
    {NULL},
};

static const char *judge(const opening *openings, const char *head, size_t size)
{
    size_t at = size >= 3 && !memcmp(head, "\xef\xbb\xbf", 3) ? 3 : 0;
    while (at < size && head[at] && strchr(" \t\r\n", head[at]))
        at++;
    for (const opening *each = openings; each->start; each++) {
        size_t length = strlen(each->start);
        if (at + length <= size && !strncasecmp(head + at, each->start, length))
            return each->verdict;
    }
    return NULL;
}

const char *fp_sniff_impostor(const char *head, size_t size)
{
    for (size_t i = 0; i < FP_COUNT(impostors); i++) {
        size_t length = strlen(impostors[i].magic);
        if (impostors[i].offset + length <= size &&
            !memcmp(head + impostors[i].offset, impostors[i].magic, length))
            return impostors[i].verdict;
    }
    return fp_sniff_text(head, size);
}

const char *fp_sniff_text(const char *head, size_t size)
{
    const char *verdict = judge(downloads, head, size);
    return verdict ? verdict : judge(other_texts, head, size);
}

fp_status fp_sniff_check_download(const char *path, const char *head, size_t size, fp_error *err)
{
    const char *verdict = judge(downloads, head, size);
    return verdict ? fp_fail(err, FP_INVALID, "%s: this is %s", path, verdict) : FP_OK;
}
