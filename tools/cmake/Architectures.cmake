# aten_ops_read_architectures(<result> <wanted> <present> <known>)
#
# Translates `wanted`, a TORCH_CUDA_ARCH_LIST, for CMAKE_CUDA_ARCHITECTURES. `present` lists this
# machine's GPUs, as in 8.6, and `known` what nvcc can compile for, as in 86.
function(aten_ops_read_architectures result wanted present known)
  list(SORT present COMPARE NATURAL)
  list(SORT known COMPARE NATURAL ORDER DESCENDING)
  if(NOT present)
    set(present 8.0 9.0)
  endif()
  string(REGEX REPLACE "[ ,]+" ";" entries "${wanted}")
  list(TRANSFORM entries REPLACE "^(native|Auto)" "${present}+PTX")
  list(TRANSFORM entries REPLACE "^(Common|All)" "8.0;8.6;8.9;9.0;10.0;12.0+PTX")
  # A longer name comes before its prefix.
  foreach(meaning Kepler+Tesla=3.7 Kepler=3.5 Maxwell+Tegra=5.3 Maxwell=5.2 Pascal=6.1
      Volta+Tegra=7.2 Volta=7.0+PTX Turing=7.5+PTX Ampere+Tegra=8.7 Ampere=8.0,8.6+PTX Ada=8.9+PTX
      Hopper=9.0+PTX Blackwell+Tegra=11.0 Blackwell=10.0,10.3,12.0,12.1+PTX)
    string(REGEX MATCH "(.+)=(.+)" meaning "${meaning}")
    string(REPLACE "${CMAKE_MATCH_1}" "${CMAKE_MATCH_2}" entries "${entries}")
  endforeach()
  string(REPLACE "," ";" entries "${entries}")

  set(all "")
  foreach(entry ${entries})
    if(NOT entry MATCHES "^([0-9]+)\\.([0-9])([af]?)((\\+PTX)*)$")
      message(FATAL_ERROR "aten_ops: cannot read '${entry}' in TORCH_CUDA_ARCH_LIST; "
        "expected entries such as 8.0, 9.0+PTX, Ampere or native.")
    endif()
    set(number "${CMAKE_MATCH_1}${CMAKE_MATCH_2}")
    if(number LESS 80)
      message(STATUS "aten_ops: leaving out architecture ${entry}: the kernels need 8.0 or later")
    elseif(NOT number IN_LIST known)
      foreach(older IN LISTS known)
        if(older LESS number)
          message(STATUS "aten_ops: this nvcc does not know ${entry}, which gets PTX for ${older}")
          list(APPEND all ${older})
          break()
        endif()
      endforeach()
    elseif(CMAKE_MATCH_4)
      list(APPEND all "${number}${CMAKE_MATCH_3}")
    else()
      list(APPEND all "${number}${CMAKE_MATCH_3}-real")
    endif()
  endforeach()

  # An architecture without a suffix has both machine code and PTX.
  list(REMOVE_DUPLICATES all)
  list(TRANSFORM all APPEND -real OUTPUT_VARIABLE implied)
  list(REMOVE_ITEM all ${implied})
  set(${result} "${all}" PARENT_SCOPE)
endfunction()
