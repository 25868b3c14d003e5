/* Colours and type that all pictures share. The blues are ColorBrewer's sequential scale and the
 * rest follow Okabe and Ito, so that they stay apart under every common colour blindness; and
 * nothing is told by colour alone. */
#ifndef FP_VIZ_THEME_H
#define FP_VIZ_THEME_H

#include "viz/facts/facts.h"

#define FP_FONT "Arial,Helvetica,sans-serif"
#define FP_DOT_SEPARATOR " · "

#define FP_PAPER "#ffffff"
#define FP_INK "#1b2430"
#define FP_GREY "#5f6b7a"
#define FP_RULE "#c5ccd6"
#define FP_GRID "#e8ebf0"
#define FP_WASH "#f4f6f9"
#define FP_PEAK_COLOUR "#d55e00"
#define FP_ACTIVATION_COLOUR "#3182bd"
#define FP_WORKSPACE_COLOUR "#e69f00"
#define FP_WORKSPACE_INK "#946200"
#define FP_WEIGHT_COLOUR "#8f9bab"
#define FP_OVERHEAD_COLOUR "#d9dee5"
#define FP_OTHERS_COLOUR "#66707d"
#define FP_SLACK_COLOUR "#e3d5b8"
#define FP_FOLDED_COLOUR "#007a5a"
#define FP_UNKNOWN_COLOUR "#a8437c"
#define FP_UNKNOWN_WASH "#f6e6ef"
#define FP_CHUNK_COLOUR "#00697a"
#define FP_CHUNK_WASH "#e0f2f4"
#define FP_BAD_COLOUR "#b2182b"
#define FP_GROWN_WASH "#fbe3e4"
#define FP_SHRUNK_WASH "#d3ecdf"
#define FP_PARTITION_COLOUR "#5e3c99"
#define FP_ARRIVING_COLOUR "#c3b3e0"
#define FP_PARTITION_WASH "#e6dff2"

enum { FP_HEATS = 5 };

static inline const char *fp_heat_colour(int heat)
{
    static const char *const blues[] = {"#eff3ff", "#bdd7e7", "#6baed6", "#3182bd", "#08519c"};
    return blues[heat];
}

static inline const char *fp_layer_colour(int layer)
{
    static const char *const colours[FP_LAYERS] = {
        FP_OVERHEAD_COLOUR, FP_OTHERS_COLOUR,     FP_SLACK_COLOUR,    FP_WEIGHT_COLOUR,
        FP_ARRIVING_COLOUR, FP_ACTIVATION_COLOUR, FP_WORKSPACE_COLOUR};
    return colours[layer];
}

static inline const char *fp_tone_colour(fp_tone tone)
{
    static const char *const colours[FP_TONES] = {
        [FP_PLAIN] = FP_INK,
        [FP_QUIET] = FP_GREY,
        [FP_GOOD] = FP_FOLDED_COLOUR,
        [FP_BAD] = FP_BAD_COLOUR,
        [FP_DOUBT] = FP_UNKNOWN_COLOUR,
        [FP_ACCENT] = FP_PEAK_COLOUR,
        [FP_PIECE] = FP_PARTITION_COLOUR,
    };
    return colours[tone];
}

#endif
