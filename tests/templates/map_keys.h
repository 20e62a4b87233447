#pragma once

#include <string>
#include <vector>

#include "base/format.h"

namespace qtune {

/// What transformers and image models need of map, with that many rows.
inline std::vector<std::string> maps_of_models(int rows) {
  const std::string normalized =
      "|v1<-sub(v0;mul(sum(v0);0.0013020834))"
      "|v2<-fma(mul(v1;div(1.0;sqrt(fma(sum(mul(v1;v1));0.0013020834;1e-12))));x0.f32[i1];x1.f32[i1])"
      "|y0.f32[768*i0+i1]<-v2|y1.u8[768*i0+i1]<-add(round(div(v2;c0));c1)";
  const auto map = [&](int length, const std::string& formula) {
    return text::format("map:shape={}x{},formula={}", rows, length, formula);
  };
  return {
      map(768, "v0<-x2.f32[768*i0+i1]" + normalized),
      map(768,
          "v3<-x2.s64[i0]|v0<-add(add(x3.f32[768*min(max(v3;0);99)+i1];x4.f32[768*i0+i1]);"
          "x5.f32[768*min(max(x6.s64[i0];0);1)+i1])" +
              normalized + "|fault<-less(v3;0)"),
      map(3072, "v0<-x0.f32[3072*i0+i1]|y0.f32[i0]<-least(v0)|y1.f32[i0]<-greatest(v0)"),
      map(3072, "y0.u8[3072*i0+i1]<-add(round(div(x0.f32[3072*i0+i1];x1.f32[0]));real(x2.u8[0]))"),
      map(128, "v0<-x0.f32[128*i0+i1]|v1<-exp(sub(v0;greatest(v0)))|y0.f32[128*i0+i1]<-mul(v1;div(1.0;sum(v1)))"),
      map(3, text::format("y0.u8[3*i0+i1]<-add(round(div(x0.f32[{}*i1+i0];c0));c1)", rows)),
      map(3, text::format("y0.f32[{}*i1+i0]<-mul(real(x0.u8[3*i0+i1]);x1.f32[i1])", rows)),
      map(128, text::format("y0.f32[i0]<-mul(sum(x0.f32[{}*i1+i0]);0.0078125)", rows)),
      map(96, "y0.u8[96*i0+i1]<-select(less(i1;40);x0.u8[40*i0+min(i1;39)];x1.u8[56*i0+max(sub(i1;40);0)])"),
  };
}

}  // namespace qtune
