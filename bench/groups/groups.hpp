// Each file in this folder contributes the tables on one topic.
#pragma once
#include "harness/process.hpp"
#include "harness/table.hpp"

Tables textbook_tables();
Tables program_tables();
Tables job_tables();
Tables application_tables();
Tables sweep_tables();
Tables transfer_tables();
Tables launch_tables();
Tables wait_tables();
Tables parts_tables();
Tables build_tables();
Tables startup_tables();
Tables algorithm_tables();

extern const ChildTask build_with_oclw, build_and_adopt, build_with_driver, run_on_equal_devices,
    run_whole_program;
