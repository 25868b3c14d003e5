/* Asks the card that the settings name for its figures. */
#ifndef FP_API_PROBE_H
#define FP_API_PROBE_H

#include "api/job.h"
#include "planner/target.h"

/* The oracle lasts as long as job->work. */
FP_MUST_USE fp_status fp_job_probe(foldplan_job *job, fp_target *target, const fp_oracle **oracle,
                                   fp_error *err);

#endif
