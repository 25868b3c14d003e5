/* Embeds the report's style and script. The assembler finds them from the root of the checkout. */
#include "viz/html/report.h"

#define EMBED(symbol, path)                                                           \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol \
            ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(fp_report_style, "viz/html/report.css");
EMBED(fp_report_script, "viz/html/report.js");
