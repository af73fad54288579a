# The public face of the aten_ops target: its headers, its exported symbols and its installation.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A consumer's include path shows aten_ops/ alone, in the build tree as when installed.
file(GLOB public_headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/aten_ops/*.h")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/aten_ops" "${PROJECT_BINARY_DIR}/include/aten_ops" SYMBOLIC)
target_include_directories(aten_ops INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_features(aten_ops INTERFACE cxx_std_20)

set(export_map "${CMAKE_CURRENT_LIST_DIR}/exports.map")
target_link_options(aten_ops
  PRIVATE "LINKER:--version-script=${export_map}" LINKER:--no-undefined
  # Overrides stay in the dispatcher for good, so the library must never be unloaded.
  LINKER:-z,nodelete
  # A program that reaches the operators only through the dispatcher uses none of our symbols, and
  # --as-needed would drop the library that registers them.
  INTERFACE "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:aten_ops::aten_ops>,--pop-state")
set_target_properties(aten_ops PROPERTIES LINK_DEPENDS "${export_map}")
if(NOT SKBUILD)
  set_target_properties(aten_ops PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/aten_ops")
configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/aten_opsConfig.cmake.in"
  "${PROJECT_BINARY_DIR}/aten_opsConfig.cmake" INSTALL_DESTINATION "${config_dir}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/aten_opsConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion)
install(TARGETS aten_ops EXPORT aten_opsTargets)
install(EXPORT aten_opsTargets NAMESPACE aten_ops:: DESTINATION "${config_dir}")
install(FILES ${public_headers} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/aten_ops")
install(FILES "${PROJECT_BINARY_DIR}/aten_opsConfig.cmake"
  "${PROJECT_BINARY_DIR}/aten_opsConfigVersion.cmake" "${CMAKE_CURRENT_LIST_DIR}/LibTorch.cmake"
  DESTINATION "${config_dir}")
