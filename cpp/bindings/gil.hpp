// Lets go of the GIL and takes it back, safely even in a daemon thread while Python exits.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace multipen {

// Runs calls to Python's C API that may wait for the GIL. Once the interpreter is exiting, Python
// before 3.14 ends a thread that does so with pthread_exit, and unwinding the core's frames that
// way aborts the process. This parks the thread until the process ends, as later Pythons do.
// `calls` must throw nothing of its own.
template <typename Calls>
void park_if_python_exits(Calls calls) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  calls();
  guard.returned = true;
}

// The calling thread is without the GIL while this lives.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  // NOLINTNEXTLINE(bugprone-unsafe-to-allow-exceptions): the unwinding never gets this far.
  ~ReleasedGil() noexcept(false) {
    park_if_python_exits([this] { PyEval_RestoreThread(state_); });
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  // Takes the GIL to run signal handlers and `progress(done)`, and throws what they raise.
  void poll(pybind11::handle progress, Py_ssize_t done) const {
    bool raised = false;
    park_if_python_exits([&] {
      PyEval_RestoreThread(state_);
      raised = PyErr_CheckSignals() != 0;
      if (raised || progress.is_none()) return;
      PyObject* const result = PyObject_CallFunction(progress.ptr(), "n", done);
      raised = result == nullptr;
      Py_XDECREF(result);
    });
    const struct Release {
      ~Release() { PyEval_SaveThread(); }
    } release;
    if (raised) throw pybind11::error_already_set();
  }

 private:
  PyThreadState* state_;
};

}  // namespace multipen
