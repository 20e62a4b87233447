// Graphs, which are made by capturing one stream and so are lists.
#include <utility>

#include "tests/virtual_gpu/driver/driver.h"

namespace virtual_gpu {
extern "C" {

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return call_in_context([&](Context& context) {
    require(handle != nullptr && handle != CU_STREAM_LEGACY, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    Stream& stream = context.streams.get(handle);
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
    stream.capture = Capture{.mode = mode, .thread = std::this_thread::get_id()};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call_in_context([&](Context& context) {
    Stream& stream = context.streams.get(handle);
    out(graph) = nullptr;
    require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE);
    Capture capture = *std::exchange(stream.capture, std::nullopt);
    require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    *graph = context.graphs.add(std::move(capture.graph));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return call_in_context([&](Context& context) {
    require(executable != nullptr && flags == 0);
    *executable = context.executable_graphs.add(context.graphs.get(graph));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call_in_context([&](Context& context) {
    context.forbid_in_capture_of(stream);
    context.submit(stream, [graph = context.executable_graphs.get(executable)](Context& running) {
      running.in_graph = true;
      for (const Work& work : graph) work(running);
      running.in_graph = false;
    });
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call_in_context([&](Context& context) { context.graphs.remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call_in_context([&](Context& context) { context.executable_graphs.remove(executable); });
}

}  // extern "C"
}  // namespace virtual_gpu
