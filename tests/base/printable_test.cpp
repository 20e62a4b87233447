#include "base/printable.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

namespace qtune::text {
namespace {

std::string from_json(const std::string& escaped) { return nlohmann::json::parse('"' + escaped + '"'); }

TEST(Printable, EscapesWhatATerminalObeysAndKeepsOtherText) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  for (const char* control :
       {R"(\u0085)", R"(\u009b)", R"(\u061c)", R"(\u200f)", R"(\u2028)", R"(\u202e)", R"(\u2066)"}) {
    EXPECT_EQ(printable(from_json(control)), control);
  }
  const std::string plain = from_json(R"(cl\u00e9 \u5c64 \u011b \ud83d\ude00 \\)");
  EXPECT_EQ(printable(plain), plain);
}

TEST(Printable, EscapesBytesThatAreNotUtf8) {
  EXPECT_EQ(printable("\x9b"), R"(\x9b)");
  EXPECT_EQ(printable("\xc0\x9b"), R"(\xc0\x9b)");  // ESC, in a form that is too long
  EXPECT_EQ(printable("\xe2\x80"), R"(\xe2\x80)");
  EXPECT_EQ(printable("\xe2\x1b["), R"(\xe2\x1b[)");
}

TEST(Printable, RandomBytesGiveUtf8ThatNeedsNoMoreEscapes) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string bytes(random() % 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string text = printable(bytes);
    EXPECT_NO_THROW(nlohmann::json(text).dump());
    EXPECT_EQ(printable(text), text);
  }
}

TEST(Printable, JsonKeepsItsValue) {
  const nlohmann::json value{{from_json(R"(\u202e)"), from_json(R"(\u001b\u007f\u009b\u00e9)")}};
  const std::string text = printable_json(value.dump(1));
  EXPECT_EQ(text, "{\n \"\\u202e\": \"\\u001b\\u007f\\u009b\u00e9\"\n}");
  EXPECT_EQ(nlohmann::json::parse(text), value);
}

}  // namespace
}  // namespace qtune::text
