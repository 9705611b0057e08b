#pragma once

// Tarn's version. Before 1.0, a new minor version may change the API and the ABI. The build reads these three lines.
#define TARN_VERSION_MAJOR 0
#define TARN_VERSION_MINOR 2
#define TARN_VERSION_PATCH 0

// One number for preprocessor comparisons: 1.2.3 is 10203.
#define TARN_VERSION (TARN_VERSION_MAJOR * 10000 + TARN_VERSION_MINOR * 100 + TARN_VERSION_PATCH)

// A string literal, such as "1.2.3".
#define TARN_VERSION_STRING TARN_DETAIL_EXPAND_VERSION(TARN_VERSION_MAJOR, TARN_VERSION_MINOR, TARN_VERSION_PATCH)

#define TARN_DETAIL_EXPAND_VERSION(major, minor, patch) TARN_DETAIL_STRINGIFY_VERSION(major, minor, patch)
#define TARN_DETAIL_STRINGIFY_VERSION(major, minor, patch) #major "." #minor "." #patch
