// What a schema says of the model's text.

#include "espalier/Frontend/Frontend.h"

#include <gtest/gtest.h>

namespace espalier {
namespace {

using Names = std::vector<std::string>;

Schema schemaOf(const std::string &text, const CompileOptions &options = {}) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, "m.esp"),
                             llvm::SMLoc());
  return importModel(sources, context, options).schema.value_or(Schema());
}

TEST(SourceFacts, OverriddenConstants) {
  std::string model = "const A = 1\nconst B = 10 * A\nconst C = B + 1";
  EXPECT_EQ(schemaOf(model).overridden, Names());
  EXPECT_EQ(schemaOf(model, {.defines = {{"A", "1"}}}).overridden, Names{"A"});
  Options stored = {{"A", "2"}, {"B", "20"}, {"C", "5"}};
  EXPECT_EQ(schemaOf(model, {.storedConstants = stored}).overridden,
            (Names{"A", "C"}));
  // A -D that changes nothing leaves a stored constant that came from it.
  Schema same = schemaOf(model, {{{"A", "1"}}, {{"B", "7"}}});
  EXPECT_EQ(same.constants["C"], "8");
  Schema other = schemaOf(model, {{{"A", "2"}}, {{"B", "7"}}});
  EXPECT_EQ(other.constants["C"], "21");
  EXPECT_EQ(other.overridden, Names{"A"});
}

TEST(SourceFacts, PlacesOfOptions) {
  Schema schema = schemaOf("# lr\r\nparam w: real = 1 with { lr = 2 }\r\n"
                           "defaults {\n  batch = 1, lr = 3\n}");
  const SourcePlace &own = schema.optionPlaces["w.lr"];
  EXPECT_EQ(own.line, 2);
  EXPECT_EQ(own.text.substr(own.offset), "lr = 2 }");
  const SourcePlace &general = schema.optionPlaces["defaults.lr"];
  EXPECT_EQ(general.line, 4);
  EXPECT_EQ(general.text.substr(general.offset), "lr = 3");
}

Options sourcesOfLoss(const std::string &rest) {
  return schemaOf("const H = 2\nconst Start = 1\nconst Unused = 3\n"
                  "param w: real[H] = Start * ones(H)\n" +
                  rest)
      .entries.at(0)
      .sources;
}

TEST(SourceFacts, WhatAnEntryIsComputedFrom) {
  Options sources = sourcesOfLoss("loss(x: real) { f(x) }\n"
                                  "fn f(x) { let y = w * x; sum(y) }");
  // Checkpoints hold these digests, which are those of Python's zlib.crc32.
  EXPECT_EQ(
      sources,
      (Options{{"const H", "2"}, {"fn f", "0f530079"}, {"loss", "5d028744"}}));
  EXPECT_EQ(sources,
            sourcesOfLoss("fn f(x,) {\n  let y = w*x # y\n  sum(y)\n}\n"
                          "loss(x: real) {\n  f(x)\n}\n"
                          "output y(x: real) { f(x) * Unused }"));
  Options changed = sourcesOfLoss("loss(x: real) { f(x) }\n"
                                  "fn f(x) { let y = w + x; sum(y) }");
  EXPECT_EQ(changed["loss"], sources["loss"]);
  EXPECT_NE(changed["fn f"], sources["fn f"]);
}

} // namespace
} // namespace espalier
