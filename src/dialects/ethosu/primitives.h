#pragma once

#include "ir/evaluation.h"

// Each primitive reads its node into a checked description, from which it infers or evaluates.

namespace regraft::ethosu {

void infer_convolution(Inference& call);
void evaluate_convolution(Evaluation& call);

void infer_pooling(Inference& call);
void evaluate_pooling(Evaluation& call);

void infer_binary(Inference& call);
void evaluate_binary(Evaluation& call);

void infer_unary(Inference& call);
void evaluate_unary(Evaluation& call);

void infer_identity(Inference& call);
void evaluate_identity(Evaluation& call);

}  // namespace regraft::ethosu
