/* Embeds the report's style and scripts. The assembler finds them from the root of the checkout. */
#include "viz/html/report.h"

#define FILE_OF(name) ".incbin \"viz/html/" name "\"\n"
#define EMBED(symbol, files)                                                                      \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" files \
            ".byte 0\n.popsection")

EMBED(fp_report_style, FILE_OF("report.css"));
EMBED(fp_report_script, FILE_OF("data.js") FILE_OF("modules.js") FILE_OF("timeline.js")
                            FILE_OF("tensors.js") FILE_OF("steps.js"));
