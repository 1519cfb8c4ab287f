#include "pipelines/dialects.h"

#include "dialects/ethosu/ethosu.h"
#include "dialects/onnx/onnx.h"
#include "dialects/tf/tf.h"
#include "dialects/tflite/tflite.h"
#include "fuse/dialect.h"
#include "lang/function_registry.h"

namespace regraft {

void register_builtin_dialects() {
  register_dialect(onnx::dialect());
  register_dialect(ethosu::dialect());
  register_functions(ethosu::rule_functions());
  register_dialect(tfl::dialect());
  register_dialect(tf::dialect());
  register_dialect(fuse::dialect());
}

}  // namespace regraft
