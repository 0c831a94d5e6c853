"""LLVM's form of the calls from a kernel into Python and the operating system."""

import sys

_OLD_PYTHON = sys.version_info < (3, 13)
_IS_FINALIZING = "_Py_IsFinalizing" if _OLD_PYTHON else "Py_IsFinalizing"
_CLOCK = "_PyTime_GetPerfCounter" if _OLD_PYTHON else "PyTime_PerfCounterRaw"

#: The functions of Python's C API that kernels call.
PYTHON_API = (
    *(_IS_FINALIZING, _CLOCK, "PyGILState_Ensure", "PyGILState_Release", "PyObject_CallFunction"),
    *("PyErr_Fetch", "PyErr_NormalizeException", "PyList_Append", "Py_DecRef", "PyLong_AsLongLong"),
)

#: `frame[0](notes, request, frame, details)`, under the GIL. An exception goes to `notes` and gives -1.
#: A daemon thread that runs on while Python exits must stay away from the interpreter.
ASK = f"""
@ask.formats = private constant [5 x i8] c"OLLL\\00"
declare i32 @{_IS_FINALIZING}()
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyObject_CallFunction(ptr, ptr, ...)
declare void @PyErr_Fetch(ptr, ptr, ptr)
declare void @PyErr_NormalizeException(ptr, ptr, ptr)
declare i32 @PyList_Append(i64, ptr)
declare void @Py_DecRef(ptr)
declare i64 @PyLong_AsLongLong(ptr)

define internal i64 @ask(ptr %frame, i64 %notes, i64 %request, ptr %details) noinline optnone cold nounwind {{
  %kind = alloca ptr
  %error = alloca ptr
  %trace = alloca ptr
  %finalizing = call i32 @{_IS_FINALIZING}()
  %exiting = icmp ne i32 %finalizing, 0
  br i1 %exiting, label %refused, label %call
refused:
  ret i64 -1
call:
  %state = call i32 @PyGILState_Ensure()
  %host = load ptr, ptr %frame
  %answer = call ptr (ptr, ptr, ...) @PyObject_CallFunction(
    ptr %host, ptr @ask.formats, i64 %notes, i64 %request, ptr %frame, ptr %details)
  %failed = icmp eq ptr %answer, null
  br i1 %failed, label %raised, label %answered
answered:
  %number = call i64 @PyLong_AsLongLong(ptr %answer)
  call void @Py_DecRef(ptr %answer)
  call void @PyGILState_Release(i32 %state)
  ret i64 %number
raised:
  call void @PyErr_Fetch(ptr %kind, ptr %error, ptr %trace)
  call void @PyErr_NormalizeException(ptr %kind, ptr %error, ptr %trace)
  %kind.held = load ptr, ptr %kind
  %error.held = load ptr, ptr %error
  %trace.held = load ptr, ptr %trace
  call i32 @PyList_Append(i64 %notes, ptr %error.held)
  call void @Py_DecRef(ptr %kind.held)
  call void @Py_DecRef(ptr %error.held)
  call void @Py_DecRef(ptr %trace.held)
  call void @PyGILState_Release(i32 %state)
  ret i64 -1
}}"""


def ask_with(count: int) -> str:
    """`ask` with so many words as arguments, which keeps each of a kernel's many checks small."""
    parameters = "".join(f", i64 %word{at}" for at in range(count))
    stores = "".join(
        f"  %at{at} = getelementptr i64, ptr %details, i64 {at}\n  store i64 %word{at}, ptr %at{at}\n"
        for at in range(count)
    )
    return f"""
define internal i64 @ask.{count}(ptr %frame, i64 %notes, i64 %request{parameters}) noinline cold nounwind {{
  %details = alloca [{count + 1} x i64]
{stores}  %answer = call i64 @ask(ptr %frame, i64 %notes, i64 %request, ptr %details)
  ret i64 %answer
}}"""


CLOCK = (
    f"""
declare i64 @{_CLOCK}()
define internal i64 @now() {{
  %time = call i64 @{_CLOCK}()
  ret i64 %time
}}"""
    if _OLD_PYTHON
    else f"""
declare i32 @{_CLOCK}(ptr)
define internal i64 @now() {{
  %place = alloca i64
  call i32 @{_CLOCK}(ptr %place)
  %time = load i64, ptr %place
  ret i64 %time
}}"""
)
