# The Python package: in a wheel, and as links in the build tree's python/ folder.

set(package "${PROJECT_BINARY_DIR}/python/aten_ops")
set(cuda_major "")
if(ATEN_OPS_WITH_CUDA)
  set(cuda_major "${ATEN_OPS_TORCH_CUDA}")
endif()
set(version "${PROJECT_VERSION}")
if(SKBUILD)
  set(version "${SKBUILD_PROJECT_VERSION_FULL}")
endif()
file(CONFIGURE OUTPUT "${package}/build.json" CONTENT
  [[{"version": "${version}", "torch": "${ATEN_OPS_TORCH_VERSION}", "cuda": "${cuda_major}",
    "architectures": "${ATEN_OPS_ARCHITECTURES}"}]])

set(source "${PROJECT_SOURCE_DIR}/aten_ops/python")
file(GLOB entries CONFIGURE_DEPENDS "${source}/*")
list(FILTER entries EXCLUDE REGEX "/__pycache__$")
foreach(target IN LISTS entries CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(GET target FILENAME name)
  file(CREATE_LINK "${target}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(DIRECTORY "${source}/" DESTINATION . PATTERN __pycache__ EXCLUDE
    PATTERN _autoload.py EXCLUDE)
  install(FILES "${source}/_autoload.py" DESTINATION "${SKBUILD_PLATLIB_DIR}"
    RENAME _aten_ops_autoload.py)
  install(FILES "${package}/build.json" DESTINATION .)
endif()
