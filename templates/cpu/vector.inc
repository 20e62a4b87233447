// Vectors of kLanes 32-bit lanes, in the notation that GCC and Clang share. Instructions that it cannot name are
// inline assembly, since <immintrin.h> takes longer to parse than a kernel takes to compile.
#pragma once

namespace qtune {

template <class T, int kCount = kLanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};
template <class T>
using Vector = typename VectorOf<T>::Type;

template <class To, class From>
inline To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
inline T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

/// Subtracting zero, unlike adding it, keeps the sign of a zero.
template <class T>
inline Vector<T> splat(T value) {
  return value - Vector<T>{};
}

inline s64 min(s64 a, s64 b) { return a < b ? a : b; }

/// GCC widens bytes in two steps, and half a vector at a time.
template <class Bytes>
inline Vector<s32> widen(Bytes bytes) {
  Vector<s32> wide;
#if defined(__AVX2__)
  using Register = VectorOf<u64, 2>::Type;
  Register narrow{};
  __builtin_memcpy(&narrow, &bytes, sizeof bytes);
  if (kSame<Bytes, Vector<s8>>) asm("vpmovsxbd %1, %0" : "=v"(wide) : "v"(narrow));
  if (kSame<Bytes, Vector<u8>>) asm("vpmovzxbd %1, %0" : "=v"(wide) : "v"(narrow));
#else
  wide = __builtin_convertvector(bytes, Vector<s32>);
#endif
  return wide;
}

template <class Bytes>
inline Vector<f32> to_float(Bytes bytes) {
  return __builtin_convertvector(widen(bytes), Vector<f32>);
}

inline Vector<f32> to_float(Vector<f32> value) { return value; }

template <int kCount = kLanes>
inline u32 sum_of_lanes(const typename VectorOf<u32, kCount>::Type& lanes) {
  if constexpr (kCount == 2) {
    return lanes[0] + lanes[1];
  } else {
    using Half = typename VectorOf<u32, kCount / 2>::Type;
    return sum_of_lanes<kCount / 2>(load<Half>(&lanes) + load<Half>(reinterpret_cast<const Half*>(&lanes) + 1));
  }
}

/// Of whole numbers.
inline Vector<u32> to_integer(Vector<f32> value) {
  return bits_as<Vector<u32>>(__builtin_convertvector(value, Vector<s32>));
}

#if defined(__FMA__)

/// a x b + c, rounded once.
inline Vector<f32> fma(Vector<f32> a, Vector<f32> b, Vector<f32> c) {
  asm("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

#else

/// fmaf would be a call into libm. The product is exact as a double; rounding the sum to odd makes the second rounding,
/// to float, the only one that counts. Inlined into an unrolled polynomial, this would take seconds to compile.
__attribute__((noinline, const)) static Vector<f32> fma(Vector<f32> a, Vector<f32> b, Vector<f32> c) {
  for (int i = 0; i < kLanes; ++i) {
    const double product = static_cast<double>(a[i]) * b[i];
    const double sum = product + c[i];
    const double added = sum - product;
    const double lost = (product - (sum - added)) + (c[i] - added);
    u64 bits = bits_as<u64>(sum);
    if ((lost < 0 || lost > 0) && bits % 2 == 0) bits += (lost > 0) == (sum > 0) ? 1 : -1;
    c[i] = static_cast<f32>(bits_as<double>(bits));
  }
  return c;
}

#endif

/// a x b + c, where nothing needs rounding.
inline Vector<f32> exact_multiply_add(Vector<f32> a, Vector<f32> b, Vector<f32> c) {
#if defined(__FMA__)
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

/// To nearest, ties to even.
inline Vector<u16> to_half(Vector<f32> value) {
#if defined(__F16C__)
  Vector<u16> half;
  asm("vcvtps2ph $0, %1, %0" : "=v"(half) : "v"(value));
  return half;
#else
  const auto bits = bits_as<Vector<u32>>(value);
  const auto size = bits & 0x7fffffff;
  // A half's subnormals have the spacing of floats from 0.5 up, so the addition rounds them.
  const auto subnormal = bits_as<Vector<u32>>(bits_as<Vector<f32>>(size) + 0.5f) - 0x3f000000;
  const auto normal = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  auto half = size < (127 - 14) << 23 ? subnormal : normal;
  half = size >= (127 + 16) << 23 ? splat(0x7c00u) : half;
  half = size > 0x7f800000 ? splat(0x7fffu) : half;
  return __builtin_convertvector(half | (bits >> 16 & 0x8000), Vector<u16>);
#endif
}

}  // namespace qtune
