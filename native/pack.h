// From a row-major matrix to the layouts that `Matrix` describes.
#pragma once

#include "kernels/kernels.h"

namespace zhuyi {

// Both sizes are multiples of kPanel, and the weights are finite.
void pack_floats(const float* weights, int outputs, int inputs, float* packed);
void pack_int8(const Kernels& kernels, const float* weights, int outputs, int inputs,
               int8_t* packed, float* scales, float* sums);

// One output's weights, as floats: an embedding.
void unpack_row(const Matrix& matrix, int output, float* row);

// These turn int8 panels into another layout, in place.
void lay_out_by_input(Matrix& matrix);
void lay_out_by_output(Matrix& matrix);

// Some outputs of a matrix that lies by output, copied to `scratch` as panels.
Matrix as_panels(const Matrix& matrix, int first, int outputs, int8_t* scratch);

}  // namespace zhuyi
