// From a row-major matrix to the layouts that `Matrix` describes.
#pragma once

#include "kernels/kernels.h"

namespace zhuyi {

// Both sizes are multiples of kPanel, and the weights are finite.
void pack_floats(const float* weights, int outputs, int inputs, float* packed);
void pack_int8(const float* weights, int outputs, int inputs, int8_t* packed, float* scales,
               float* sums);

// One output's weights, as floats: an embedding.
void unpack_row(const Matrix& matrix, int output, float* row);

}  // namespace zhuyi
