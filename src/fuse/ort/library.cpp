// The fused node as a custom operator of ONNX Runtime.

#include <onnxruntime_c_api.h>

#include <atomic>
#include <memory>

#include "fuse/runtime/fused_product.h"
#include "support/error.h"

namespace regraft::fuse {
namespace {

/// Set before the runtime can call anything else here.
const OrtApi* api = nullptr;

bool succeeded(OrtStatus* status) {
  if (status != nullptr) api->ReleaseStatus(status);
  return status == nullptr;
}

void check(OrtStatus* status) {
  const std::unique_ptr<OrtStatus, decltype(api->ReleaseStatus)> owned(status, api->ReleaseStatus);
  if (owned) fail("{}", api->GetErrorMessage(status));
}

/// No exception may reach the runtime.
template <typename Work>
OrtStatus* status_of(Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, fmt::format("{}.{}: {}", kDomain, kOperator, error.what()).c_str());
  }
}

/// Calls a function of the API whose last parameter takes its result.
template <typename Result, typename Function, typename... Arguments>
Result get(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

Array array_of(const OrtValue* value) {
  if (value == nullptr) fail("an operand is omitted");
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, decltype(api->ReleaseTensorTypeAndShapeInfo)> type(
      get<OrtTensorTypeAndShapeInfo*>(api->GetTensorTypeAndShape, value), api->ReleaseTensorTypeAndShapeInfo);
  if (get<ONNXTensorElementDataType>(api->GetTensorElementType, type.get()) != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    fail("an operand is not float32");
  Array array{static_cast<const float*>(get<void*>(api->GetTensorMutableData, const_cast<OrtValue*>(value))),
              std::vector<int64_t>(get<size_t>(api->GetDimensionsCount, type.get()))};
  check(api->GetDimensions(type.get(), array.extents.data(), array.extents.size()));
  return array;
}

std::unique_ptr<FusedKernel> make_kernel(const OrtKernelInfo* info) {
  size_t size = get<size_t>(api->KernelInfoGetAttribute_string, info, kProgramAttribute, nullptr);
  std::string text(size, '\0');
  check(api->KernelInfoGetAttribute_string(info, kProgramAttribute, text.data(), &size));
  text.pop_back();
  std::array<bool, kFactorCount> transposes{};
  for (size_t i = 0; i < kFactorCount; ++i) {
    int64_t flag = 0;
    transposes[i] = succeeded(api->KernelInfoGetAttribute_int64(info, kTransposeAttributes[i], &flag)) && flag != 0;
  }
  const auto operand_count = get<size_t>(api->KernelInfo_GetInputCount, info);
  Program program = parse_program(text, get<int64_t>(api->KernelInfoGetAttribute_int64, info, kVersionAttribute),
                                  operand_count, get<size_t>(api->KernelInfo_GetOutputCount, info));
  auto kernel = std::make_unique<FusedKernel>(std::move(program), operand_count, transposes);
  int is_constant = 0;
  const auto* weights = get<const OrtValue*>(api->KernelInfoGetConstantInput_tensor, info, 1, &is_constant);
  if (is_constant != 0) kernel->keep_weights(array_of(weights));
  return kernel;
}

void compute(const FusedKernel& kernel, OrtKernelContext* context) {
  std::vector<Array> operands(get<size_t>(api->KernelContext_GetInputCount, context));
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i] = array_of(get<const OrtValue*>(api->KernelContext_GetInput, context, i));
  struct Job {
    FusedRun run;
    std::vector<float*> results;
    std::atomic<bool> failed = false;
  } job{FusedRun(kernel, operands), std::vector<float*>(get<size_t>(api->KernelContext_GetOutputCount, context))};
  for (size_t i = 0; i < job.results.size(); ++i) {
    auto* result =
        get<OrtValue*>(api->KernelContext_GetOutput, context, i, job.run.extents().data(), job.run.extents().size());
    if (result == nullptr) fail("an output is omitted");
    job.results[i] = static_cast<float*>(get<void*>(api->GetTensorMutableData, result));
  }
  const auto do_task = [](void* data, size_t task) {
    Job& shared = *static_cast<Job*>(data);
    try {
      shared.run.compute(static_cast<int64_t>(task), shared.results);
    } catch (const std::bad_alloc&) {
      shared.failed = true;
    }
  };
  if (job.run.task_count() > 0) check(api->KernelContext_ParallelFor(context, do_task, job.run.task_count(), 0, &job));
  if (job.failed) fail("out of memory");
}

OrtCustomOp describe_operator() {
  const auto one = [](const OrtCustomOp*) { return size_t{1}; };
  const auto yes = [](const OrtCustomOp*) { return 1; };
  const auto floats = [](const OrtCustomOp*, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; };
  const auto variadic = [](const OrtCustomOp*, size_t) { return INPUT_OUTPUT_VARIADIC; };
  OrtCustomOp op{};
  op.version = ORT_API_VERSION;
  op.GetName = [](const OrtCustomOp*) { return kOperator; };
  op.GetExecutionProviderType = [](const OrtCustomOp*) { return "CPUExecutionProvider"; };
  op.GetStartVersion = op.GetEndVersion = yes;
  op.GetInputTypeCount = op.GetOutputTypeCount = one;
  op.GetInputType = op.GetOutputType = floats;
  op.GetInputCharacteristic = op.GetOutputCharacteristic = variadic;
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  op.GetVariadicInputHomogeneity = op.GetVariadicOutputHomogeneity = op.GetVariadicOutputMinArity = yes;
  op.GetVariadicInputMinArity = [](const OrtCustomOp*) { return static_cast<int>(kFactorCount); };
  op.CreateKernelV2 = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo* info, void** kernel) {
    return status_of([&] { *kernel = make_kernel(info).release(); });
  };
  op.KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
    return status_of([&] { compute(*static_cast<const FusedKernel*>(kernel), context); });
  };
  op.KernelDestroy = [](void* kernel) { delete static_cast<FusedKernel*>(kernel); };
  return op;
}

/// Sessions keep the domain without owning it, so it lives to the end of the program.
OrtCustomOpDomain* domain() {
  static const OrtCustomOp kOp = describe_operator();
  static OrtCustomOpDomain* const kOpDomain = [] {
    auto* made = get<OrtCustomOpDomain*>(api->CreateCustomOpDomain, kDomain);
    check(api->CustomOpDomain_Add(made, &kOp));
    return made;
  }();
  return kOpDomain;
}

}  // namespace
}  // namespace regraft::fuse

extern "C" [[gnu::visibility("default")]] OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                                                       const OrtApiBase* base) {
  using namespace regraft::fuse;
  static const OrtApi* const kApi = api = base->GetApi(ORT_API_VERSION);
  if (kApi == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "libregraft_ort.so needs ONNX Runtime 1.20 or newer");
  return status_of([options] { check(api->AddCustomOpDomain(options, domain())); });
}
