#pragma once

#include "ir/attribute.h"

namespace regraft {

/// Converts an attribute that no file gave to `kind`, with floats rounded to 32 bits. False if it is of another sort.
bool conform(AttributeValue& value, AttributeKind kind);

}  // namespace regraft
