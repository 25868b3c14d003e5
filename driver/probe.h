/* Asks the card that the settings name for its figures. */
#ifndef FP_DRIVER_PROBE_H
#define FP_DRIVER_PROBE_H

#include "driver/job.h"
#include "planner/run/target.h"

/* The oracle lasts as long as job->work. */
FP_MUST_USE fp_status fp_job_probe(fp_job *job, fp_target *target, const fp_oracle **oracle,
                                   fp_error *err);

#endif
