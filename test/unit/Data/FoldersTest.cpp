// Which files of a folder are read, and which the report names as inputs.

#include "Models.h"
#include "Scratch.h"

namespace espalier::testing {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// Reads a folder whose files each hold their place in `names`, from 1.
std::string readFolderOf(const Names &names, const Names &exclude = {},
                         bool mixSplits = false) {
  Scratch scratch;
  Model model = sums();
  for (size_t i = 0; i < names.size(); ++i)
    scratch.write(names[i], "{\"x\": " + std::to_string(i + 1) + "}");
  for (const std::string &name : exclude)
    model.options.exclude.push_back(scratch.path + "/" + name);
  model.options.mixSplits = mixSplits;
  return model.readPath(scratch.path);
}

Names within(const Scratch &scratch, const std::set<std::string> &paths) {
  Names names;
  for (const std::string &path : paths)
    names.push_back(fs::path(path).lexically_relative(scratch.path));
  return names;
}

TEST(Folders, ReadsParentsFiles) {
  Scratch scratch;
  Model model = anyTree("word", {{"a"}, {"sim", real()}});
  scratch.write("a.parents", "2 0 2\n4 4 5 5 0\n\n");
  scratch.write("a.toks", "x y z\r\np q r");
  EXPECT_SAYS(model.readPath(scratch.path), "found no file 'sim.txt'");
  scratch.write("sim.txt", "1\n");
  EXPECT_SAYS(model.readPath(scratch.path),
              "has 1 line, but 'a.parents' has 2");
  scratch.write("sim.txt", "1\n2\n");
  EXPECT_EQ(model.readPath(scratch.path),
            "N(y N(x) N(z)) 1 | N(_ N(_ N(p) N(q)) N(r)) 2");
}

TEST(Folders, ReadsDataFilesInNameOrder) {
  Scratch scratch;
  scratch.write("README.txt", "(not data");
  scratch.write("counts.tsv", "file\tnodes\n");
  scratch.write("x/b.json", R"({"x": 2})");
  scratch.write("x/a.json", R"({"x": 1})");
  Model model = sums();
  EXPECT_EQ(model.readPath(scratch.path), "X(1) | X(2)");
  EXPECT_SAYS(warningsOf(model.report), "left out 'counts.tsv'");
  EXPECT_SAYS(model.readPath(scratch.path + "/none"),
              "none: error: cannot read the file");
}

TEST(Folders, PassesOverWhatIsExcluded) {
  EXPECT_EQ(readFolderOf({"train.json", "dev.json"}, {"dev.json"}), "X(1)");
  EXPECT_EQ(readFolderOf({"a/x.json", "b/x.json"}, {"a/../b/"}), "X(1)");
  EXPECT_EQ(readFolderOf({"a/x.json", "b.json"}, {"b.json", "absent"}), "X(1)");
  EXPECT_EQ(readFolderOf({"a.json", "b.json"}, {"."}), "X(1) | X(2)");
  EXPECT_SAYS(readFolderOf({"a.json"}, {"a.json"}),
              "no data files but 'a.json'");
}

TEST(Folders, KnowsAnExcludedFileUnderAnyName) {
  Scratch scratch;
  scratch.write("data/a.json", R"({"x": 1})");
  std::string held = scratch.write("data/b.json", R"({"x": 2})");
  fs::create_directory(scratch.path + "/links");
  fs::create_symlink(held, scratch.path + "/links/soft");
  fs::create_hard_link(held, scratch.path + "/hard");
  Model model = sums();
  for (const char *name : {"/links/soft", "/hard", "/links"}) {
    model.options.exclude = {scratch.path + name};
    EXPECT_EQ(model.readPath(scratch.path + "/data"), "X(1)") << name;
    EXPECT_EQ(model.readPath(held), "X(2)");
  }
}

TEST(Folders, ExcludesAFolderOfParentsByItsFile) {
  Scratch scratch;
  scratch.write("a/t.parents", "0");
  Model model = anyTree("word");
  model.options.exclude = {scratch.write("b/t.parents", "0 1")};
  EXPECT_EQ(model.readPath(scratch.path), "N(_)");
}

TEST(Folders, AsksWhichSplitIsMeant) {
  EXPECT_SAYS(readFolderOf({"dev.json", "test.json", "train.json"}),
              "holds 'train.json', 'dev.json' and 'test.json', which are "
              "different splits");
  for (const Names &names :
       std::vector<Names>{{"en-ud-train.json", "en-ud-dev.json", "extra.json"},
                          {"SICK_train.json", "SICK_test_annotated.json"},
                          {"train/1.json", "valid/1.json"},
                          {"v1/TrainSet.json", "v1/testset2.json", "v2/x.json"},
                          {"a/train.json", "b/test.json"}})
    EXPECT_SAYS(readFolderOf(names), "different splits") << names[0];
  for (const char *first : {"train.json", "corpus.json"})
    EXPECT_SAYS(readFolderOf({first, "dev.json", "test.json"}, {"dev.json"}),
                "'test.json', which are different splits");
}

TEST(Folders, ReadsOneSplitOrACorpusWithoutAsking) {
  EXPECT_EQ(readFolderOf({"train-1.json", "train-2.json"}), "X(1) | X(2)");
  EXPECT_EQ(readFolderOf({"a.json", "train.json", "dev.json"}, {"dev.json"}),
            "X(1) | X(2)");
  EXPECT_EQ(readFolderOf({"a/test_x.json", "b/u-valid.json", "c/latest.json"}),
            "X(1) | X(2) | X(3)");
  EXPECT_EQ(readFolderOf({"dev.json", "train.json"}, {}, true), "X(1) | X(2)");
}

TEST(Folders, ReportsEveryInput) {
  Scratch scratch;
  scratch.write("data/README.md", "Trees");
  scratch.write("data/notes.txt", "not trees");
  scratch.write("data/x/t.parents", "0");
  scratch.write("data/x/t.toks", "a");
  Model model = anyTree("word");
  model.options.attach = {scratch.write("data/names.csv", "name,word\n")};
  model.options.exclude = {scratch.write("data/held.json", "{}")};
  EXPECT_EQ(model.readPath(scratch.path + "/data"), "N(a)");
  EXPECT_EQ(within(scratch, model.report.inputs),
            (Names{"data/held.json", "data/names.csv", "data/notes.txt",
                   "data/x/t.parents", "data/x/t.toks"}));
  EXPECT_EQ(within(scratch, model.report.excluded), Names{"data/held.json"});
}

} // namespace
} // namespace espalier::testing
