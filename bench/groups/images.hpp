#pragma once
#include "harness/table.hpp"

Table image_table();
