/* What tensors of strings take, where the strings come from the model itself, as labels do. */
#ifndef FP_OPS_STRINGS_H
#define FP_OPS_STRINGS_H

#include "ir/graph.h"

/* One element, as a std::string. */
int64_t fp_string_bytes(int64_t length);

/* The mean length of the strings in an attribute; 0 if it has none. */
int64_t fp_attr_text_length(const fp_attr *attr);

/* The mean length of a value's strings, or FP_NO_SIZE if they are the caller's. `lengths` has the
 * same, by value id, for the strings that its producer reads. */
int64_t fp_value_text_length(const fp_value *value, const int64_t *lengths);

#endif
