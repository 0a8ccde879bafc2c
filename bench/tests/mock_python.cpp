// Stands in for a version of Python whose frames the hooks do not know.

extern "C" const char* Py_GetVersion() { return "3.99.0 (main)"; }
