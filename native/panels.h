// From a row-major matrix to the layouts that `Matrix` describes.
#pragma once

#include "kernels/kernels.h"

namespace zhuyi {

// Both sizes are multiples of kPanel, and the weights are finite.
void to_float_panels(const float* weights, int outputs, int inputs, float* panels);
void to_int8_panels(const Kernels& kernels, const float* weights, int outputs, int inputs,
                    int8_t* panels, float* scales, float* sums);

// One output's weights, as floats: an embedding.
void read_row(const Matrix& matrix, int output, float* row);

// Turns int8 panels into the sparse product's layout, in place.
void lay_out_by_input(Matrix& matrix);

// Turns panels into rows, in place, so that any few outputs are quick to read.
void lay_out_by_output(Matrix& matrix);

}  // namespace zhuyi
