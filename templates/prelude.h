// What a kernel's constants are written in. Kernels include no system header: NVRTC has none, and the host's cost
// more to parse than a kernel does to compile.
#pragma once

#ifdef __CUDACC__
#define QTUNE_INLINE __device__ inline
#define QTUNE_ALWAYS_INLINE __device__ inline
#define QTUNE_UNROLL _Pragma("unroll")
#else
#define QTUNE_INLINE inline
#define QTUNE_ALWAYS_INLINE __attribute__((always_inline)) inline
#define QTUNE_UNROLL _Pragma("GCC unroll 16")
#endif

namespace qtune {

using s8 = signed char;
using u8 = unsigned char;
using s16 = short;
using u16 = unsigned short;
using s32 = int;
using u32 = unsigned;
using s64 = long long;
using u64 = unsigned long long;
using f32 = float;
enum class f16 : u16 {};  // NOLINT(readability-identifier-naming): spelled as in a key, like u8

/// In elements. A dense workload reads only `row`, and a convolution only `batch`. A row is a run of neighbours in
/// memory, so that of a transposed operand is a column of its matrix.
struct Strides {
  s64 batch;
  s64 head;
  s64 row;
};

enum class ZeroPoint { none, tensor, channel };

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <bool kFirst, class First, class Second>
struct Choice {
  using Type = First;
};
template <class First, class Second>
struct Choice<false, First, Second> {
  using Type = Second;
};
template <bool kFirst, class First, class Second>
using Choose = typename Choice<kFirst, First, Second>::Type;

/// The range of an 8-bit type.
template <class T>
inline constexpr f32 kLowest = kSame<T, s8> ? -128 : 0;
template <class T>
inline constexpr f32 kHighest = kSame<T, s8> ? 127 : 255;

}  // namespace qtune
