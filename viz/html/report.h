/* The parts of the HTML report that are not markup. */
#ifndef FP_VIZ_HTML_REPORT_H
#define FP_VIZ_HTML_REPORT_H

#include <stdio.h>

#include "viz/facts/view.h"

/* report.css, and the scripts one after another. */
extern const char fp_report_style[], fp_report_script[];

/* The steps, modules, tensors and buffers for the script, as JSON that is safe inside <script>. */
void fp_report_data(FILE *out, const fp_view *view);

#endif
