// Each reader and the binder, on good files, odd files and bad ones.

#include "Models.h"
#include "Scratch.h"

#include <random>

namespace espalier::testing {
namespace {

using namespace std::string_literals;

std::string word(int id, const std::string &form, const std::string &head) {
  return std::to_string(id) + "\t" + form + "\t_\tX\t_\t_\t" + head +
         "\tdep\t_\t_\n";
}

std::string repeat(const std::string &text, int times) {
  std::string out;
  for (int i = 0; i < times; ++i)
    out += text;
  return out;
}

TEST(Brackets, ReadsPtbHoweverItWasSaved) {
  const std::string tree = "P(3 L(2 é) L(4 b))";
  for (const std::string &text :
       {"(3 (2 é) (4 b))\n"s, "\xEF\xBB\xBF(3 (2 é)\r\n\t(4 b))\r\n\r\n"s,
        "( (3 (2 é)\r (4 b)) )"s, "(3(2 é)(4 b))"s,
        "\xFF\xFE(\0003\0(\0002\0 \0\xE9\0)\0(\0004\0 \0b\0)\0)\0"s})
    EXPECT_EQ(sentiment().read(text), tree);
  EXPECT_EQ(sentiment().read("(1 a\u00A0b)"), "L(1 a\u00A0b)");
}

TEST(Encoding, IsNamedAndNeverGuessed) {
  Model model = sentiment();
  const std::string windows = "(1 a)\r(3(2 \xE9)(4 \x80))\r(1 b)",
                    wide = "(\0001\0 \0\xE9\0)\0"s;
  EXPECT_EQ(model.read(windows),
            "f:2:6: error: the bytes here are not UTF-8\n"
            "(3(2 \\xe9)(4 \\x80))\n     ^\n"
            "note: name the file's encoding with --encoding, such as "
            "windows-1252 or utf-16le, or save it as UTF-8");
  EXPECT_SAYS(model.read(wide), "f:1:2: error: found a zero byte");
  EXPECT_SAYS(model.read(wide), "--encoding");

  model.options.encoding = "windows-1252";
  EXPECT_EQ(model.read(windows), "L(1 a) | P(3 L(2 é) L(4 €)) | L(1 b)");
  EXPECT_SAYS(model.read("(1 a)\n(1 \xE9\x81)"),
              "f:2:5: error: the bytes here are not windows-1252");
  model.options.encoding = "utf-16le";
  EXPECT_EQ(model.read(wide), "L(1 é)");
  model.options.encoding = "shift_jis";
  std::string text = repeat("(1 \x96\xD8)", 20000);
  EXPECT_EQ(model.read(text), "large");
  EXPECT_EQ(model.vocabularies[0].toJson(), R"(["<unk>","木"])");
  model.options.encoding = "windows-1258";
  EXPECT_SAYS(model.read("(1 a)\nz"), "found 'z'");
  model.options.encoding = "none";
  EXPECT_SAYS(model.read("(1 a)"), "cannot decode 'none'");
}

TEST(Encoding, FollowsAByteOrderMarkFirst) {
  Model model = sentiment();
  model.options.encoding = "windows-1252";
  for (const std::string &text :
       {"\xEF\xBB\xBF(1 \xF0\x9F\x8C\xB3)"s,
        "\xFE\xFF\0(\0001\0 \xD8\x3C\xDF\x33\0)"s,
        "\xFF\xFE\0\0(\0\0\0001\0\0\0 \0\0\0\x33\xF3\x01\0)\0\0\0"s})
    EXPECT_EQ(model.read(text), "L(1 \U0001F333)");
  EXPECT_SAYS(model.read("\xFE\xFF\0\n\0(\xD8\x3C\0)"s),
              "f:2:2: error: the bytes here are not UTF-16BE");
  EXPECT_SAYS(model.read("\xFE\xFF\0(\0"s), "not UTF-16BE");
}

TEST(Brackets, PointsAtFaults) {
  EXPECT_EQ(sentiment().read("(1 a)\n(3 (2 é) (7 b))"),
            "f:2:11: error: expected a class from 0 to 4 for the field "
            "'label', found '7'\n"
            "(3 (2 é) (7 b))\n          ^");
  EXPECT_SAYS(sentiment().read("(1 a)\n(3 (2 a) (4 b)\n(1 a)"),
              "f:2:1: error: this '(' is never closed");
  EXPECT_SAYS(sentiment().read("(3 (2 a)) (4 b))"),
              "f:1:16: error: this ')' closes nothing");
  EXPECT_SAYS(sentiment().read("(3 (2 a) (2 b) (2 c))"), "--binarize");
  EXPECT_SAYS(sentiment().read("(\x1b[2J a)"), "(\\x1b[2J a)");
  EXPECT_EQ(sentiment().read(" \n"), "f: error: the file has no examples");
}

TEST(Brackets, LetsTheModelChoose) {
  Model unlabelled = Model()
                         .node("L", {{"word", vocab}})
                         .node("P", {{"a"}, {"b"}})
                         .takes({{"t"}});
  EXPECT_EQ(unlabelled.read("(3 (2 a) (4 b))"), "P(L(a) L(b))");
  EXPECT_EQ(unlabelled.read("( ( a b ) c )\nd"), "P(P(L(a) L(b)) L(c)) | L(d)");
  EXPECT_EQ(unlabelled.read("( ( a b ) ( c d ) )"),
            "P(P(L(a) L(b)) P(L(c) L(d)))");
  EXPECT_EQ(unlabelled.read("(+ a (* b c))"), "P(L(a) P(L(b) L(c)))");
  EXPECT_EQ(unlabelled.report.files[0].format, Format::Sexp);
  EXPECT_SAYS(unlabelled.read("some prose\n(+ a b)"),
              "f:1:1: error: expected '('");

  Model any = anyTree("word");
  EXPECT_SAYS(any.read("(f a b)"), "choose with --format");
  any.options.format = Format::Sexp;
  EXPECT_EQ(any.read("(f a b)"), "N(_ N(a) N(b))");
}

TEST(Brackets, DealsChildrenToFieldsAsNewickDoes) {
  Model model =
      Model()
          .node("L", {})
          .node("U", {{"a"}, {"b", {}, Arity::Optional}})
          .node("W",
                {{"a"}, {"rest", {}, Arity::List}, {"z", {}, Arity::Optional}})
          .takes({{"t"}});
  const std::string trees = "L() | W(U(L()) L() U(U(L() L()) L()) L())";
  ASSERT_EQ(model.read("a;\n((a),b,((c,d),e),f);", "f.nwk"), trees);
  Dataset walked = model.data;
  model.options.format = Format::Parens;
  ASSERT_EQ(model.read("a\n((a) b ((c d) e) f)"), trees);
  EXPECT_EQ(model.data.height,
            (std::vector<int32_t>{0, 3, 1, 0, 0, 2, 1, 0, 0, 0, 0}));
  EXPECT_EQ(model.data.childBegin, walked.childBegin);
  EXPECT_EQ(model.data.children, walked.children);
}

TEST(Brackets, BindsEveryWordOfALargeTreeInOrder) {
  Model model = anyTree("word");
  model.options.format = Format::Ptb;
  std::string text = "(S", tree = "N(_", texts = R"(["<unk>")";
  for (int i = 0; i < 600; ++i) {
    std::string word = "w" + std::to_string(i);
    text += " (X " + word + ")";
    tree += " N(" + word + ")";
    texts += ",\"" + word + "\"";
  }
  EXPECT_EQ(model.read(text + ")"), tree + ")");
  EXPECT_EQ(model.vocabularies[0].toJson(), texts + "]");
}

TEST(Brackets, CountsWordsOnceWhenALabelIsNew) {
  Model model = Model()
                    .node("L", {{"word", vocab}, {"label", classes(20)}})
                    .node("P", {{"label", classes(20)}, {"left"}, {"right"}})
                    .takes({{"t"}});
  // Only the second and third trees have no label that needs a conversion.
  EXPECT_EQ(model.read("(1 a)\n(1 (1 b) (1 c))\n(1 b)\n(1 (2 d) (11 a))"),
            "L(a 1) | P(1 L(b 1) L(c 1)) | L(b 1) | P(1 L(d 2) L(a 11))");
  EXPECT_EQ(model.vocabularies[0].toJson(), R"(["<unk>","a","b","c","d"])");
  EXPECT_EQ(model.report.words[0].total, 6);
}

TEST(Brackets, RefusesATreeCutAnywhere) {
  Model model = sentiment();
  model.options.format = Format::Ptb;
  const std::string tree = "( 3  (2 a-long-word ) (4 b)  )";
  for (size_t size = 1; size < tree.size(); ++size)
    EXPECT_SAYS(model.read("(1 a)\n" + tree.substr(0, size)),
                "f:2:1: error: this '(' is never closed");
}

TEST(Binding, RanksCommonAndRareWordsAlike) {
  Model model = anyTree("word");
  model.options.format = Format::Ptb;
  std::string text;
  for (int count : {2, 64, 63, 300, 1, 65})
    text += repeat("(X a" + std::to_string(count) + ")\n", count);
  model.read(text + repeat("(X b64)\n", 64) + "(X b1)");
  EXPECT_EQ(model.vocabularies[0].toJson(),
            R"(["<unk>","a300","a65","a64","b64","a63","a2","a1","b1"])");
}

TEST(Binding, SkipsInvalidExamplesWithoutATrace) {
  Model model = sentiment();
  model.options.skipInvalid = true;
  EXPECT_EQ(model.read("(1 a)\n(3 (2 lost) (9 b))\n(3 (2 a)\n(2 c))\n(3 (2 a) "
                       "(2 b)\n(2 c)\n"),
            "L(1 a) | P(3 L(2 a) L(2 c)) | L(2 c)");
  EXPECT_EQ(model.report.skipped, 2);
  EXPECT_EQ(model.data.origins[2].line, 6);
  EXPECT_FALSE(model.vocabularies[0].find("lost"));
  EXPECT_SAYS(warningsOf(model.report), "skipped 2 invalid examples");
  EXPECT_SAYS(model.read("(9 a)"), "none is left");
}

TEST(Binding, BinarizesAndCollapses) {
  Model model = sentiment();
  model.options.collapseUnary = true;
  model.options.binarize = Binarize::Left;
  const char *text = "(3 (4 (1 (2 a)) (2 b) (2 c)))";
  EXPECT_EQ(model.read(text), "P(3 P(3 L(1 a) L(2 b)) L(2 c))");
  model.options.binarize = Binarize::Right;
  EXPECT_EQ(model.read(text), "P(3 L(1 a) P(3 L(2 b) L(2 c)))");

  Model clades = Model()
                     .node("N", {{"length", real()}, {"c", {}, Arity::List}})
                     .takes({{"t"}});
  clades.options = model.options;
  EXPECT_EQ(clades.read("((a:1):2,b:4,c:5):6;"), "N(6 N(3) N(0 N(4) N(5)))");
}

TEST(Binding, SettlesVocabulariesByFrequencyThenAppearance) {
  Model model = anyTree("label");
  auto texts = [&] {
    model.read("(b (C (c x) (a x)) (a x) (d x) (d x) (d x))");
    return model.vocabularies[0].toJson();
  };
  EXPECT_EQ(texts(), R"(["<unk>","d","a","b","C","c"])");
  VocabularyDecl &decl = model.schema.vocabularies[0];
  decl.lowercase = true;
  decl.minCount = 2;
  EXPECT_EQ(texts(), R"(["<unk>","d","c","a"])");
  decl.kind = VocabularyDecl::Kind::Sized;
  decl.size = 3;
  EXPECT_EQ(texts(), R"(["<unk>","d","c"])");
  EXPECT_EQ(model.report.words[0].unknown, 3);
  EXPECT_EQ(model.report.words[0].commonestUnknown[0], "a");
  decl = {"Word", VocabularyDecl::Kind::Closed, 1, {"b"}};
  model.read("(b (c x))");
  EXPECT_SAYS(warningsOf(model.report), "they are read as parens");
  model.options.format = Format::Ptb;
  EXPECT_SAYS(model.read("(b (c x))"),
              "expected 'b' for the field 'label', found 'c'");
}

TEST(Binding, ReadsOnlyWhatIsNeededButCountsEveryWord) {
  Model model = anyTree("w", {{"a"}, {"b"}, {"tag", vocab}, {"y", real()}});
  model.needs = {{true, false, false}, {true, false}, ""};
  EXPECT_EQ(
      model.read(
          R"({"a": {"w": "x"}, "b": {"w": "y"}, "tag": "z", "y": "?"} {"a": {}})"),
      "N(x) _ _ | N(_) _ _");
  EXPECT_EQ(model.vocabularies[0].toJson(), R"(["<unk>","x","y","z"])");
  EXPECT_EQ(model.data.treeBegin, (std::vector<int32_t>{0, 1, 1, 2, 2}));
}

TEST(Json, FindsDocumentsAndTrees) {
  for (const char *text : {R"({"x": 1} {"t": {"x": "2"}})",
                           R"([{"x": 1, "left": null}, {"x": 2e0},])",
                           "[{\"x\": 1}]\n[{\"t\": [{\"x\": 2}]}]"})
    EXPECT_EQ(sums().read(text), "X(1) | X(2)");
  EXPECT_EQ(sums().read(R"({"right": {"x": 2}, "left": {"x": NaN}})"),
            "J(X(nan) X(2))");
  EXPECT_EQ(sentiment().read(R"j({"t": "(1 a)"})j"), "L(1 a)");
  EXPECT_EQ(anyTree("w").read(R"({"w": "\ud83c\udf33\ud800\\ud800"})"),
            "N(🌳\uFFFD\\ud800)");
}

TEST(Json, PointsAtFaults) {
  EXPECT_SAYS(sums().read(R"({"left": {"x": 1}})"),
              "with 1 child under 'left'");
  EXPECT_SAYS(sums().read(R"({"x": 0, "left": 1, "right": 2})"),
              "'1' under 'left'");
  EXPECT_SAYS(sums().read(R"({"y": 1})"), "this X node has no 'x'; it has 'y'");
  EXPECT_SAYS(sums().read(R"({"x": 1, "x": 2})"),
              "f:1:10: error: the key 'x' appears twice");
  EXPECT_SAYS(sums().read("{\"x\": 1\n{\"x\": 2}"),
              "f:1:8: error: expected ',' or '}'");
  EXPECT_SAYS(sums().read("[{\"x\": 1},\n"),
              "f:1:1: error: this '[' is never closed");
  Model model = sums();
  model.options.skipInvalid = true;
  EXPECT_EQ(model.read("{\"x\": 1\n{\"x\": 2}\n{]\n{\"x\": 3}"), "X(2) | X(3)");
  EXPECT_SAYS(model.read("[\n{\"x\": 1},\n{\"x\" 2},\n{\"x\": 3}]"),
              "f:3:6: error");
  EXPECT_SAYS(model.read(R"([{"x": 1}, {"x" 2}, {"x": 3}])"), "f:1:17: error");
  EXPECT_EQ(model.read("[{\"x\" 1}]\n[{\"x\": 2}]"), "X(2)");
}

TEST(Json, FillsTensorsAndDefaults) {
  Model model = Model().takes({{"m", real({2, 2})},
                               {"b", ValueType{ValueType::Kind::Bool}},
                               {"k", classes(9), Arity::One, "K", {}, {{7}}}});
  EXPECT_EQ(
      model.read(
          R"({"m": [[1, 2], [3, 4]], "b": "TRUE"} {"m": "1 2 3 4", "b": 0, "K": 2.0})"),
      "1,2,3,4 1 7 | 1,2,3,4 0 2");
  EXPECT_SAYS(model.read(R"({"m": [[1, 2], [3]], "b": true})"),
              "f:1:16: error: the field 'm' is real[2, 2]");
}

TEST(Json, TakesChildrenByGuardAndByHaving) {
  Model model =
      Model()
          .node("Not", {{"of"}}, {{"type", {"not"}}})
          .node("N", {{"type", vocab}, {"c", {}, Arity::List, "", "type"}})
          .takes({{"t"}});
  EXPECT_EQ(
      model.read(
          R"({"z": [null, {"type": "a", "of": false}, 3], "loc": {"line": 1}, "type": "r",
                           "of": {"type": "not", "of": {"type": "b"}}})"),
      "N(r N(a) Not(N(b)))");
}

TEST(Json, SharesSubtrees) {
  const char *text =
      R"({"right": {"$id": "a", "left": {"x": 1}, "right": {"x": 2}},
                         "left": {"left": {"$ref": "a"}, "right": {"x": 3}}})";
  Model model = sums();
  EXPECT_EQ(model.read(text), "J(J(J(X(1) X(2)) X(3)) J(X(1) X(2)))");
  EXPECT_EQ(model.data.height, (std::vector<int32_t>{3, 2, 1, 0, 0, 0}));
  EXPECT_SAYS(
      model.read(R"({"$id": "a", "left": {"$ref": "a"}, "right": {"x": 1}})"),
      "no earlier, completed node of this tree has the $id 'a'");
  model.needs.uniqueParents = "depth";
  EXPECT_SAYS(model.read(text), "the model uses 'depth'");
}

TEST(Conllu, ReadsSentences) {
  std::string range = "1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n";
  EXPECT_EQ(anyTree("form", {{"t"}, {"y", real()}})
                .read("# newdoc\n\n# y = 2\n" + range + word(1, "_", "2") +
                      word(2, "b c", "0") + word(3, "d", "2")),
            "N(b c N(_) N(d)) 2");
  Model model = anyTree("form");
  EXPECT_SAYS(model.read(word(1, "a", "0") + word(2, "b", "0")),
              "f:2:13: error: the tree has two roots");
  EXPECT_SAYS(model.read(word(1, "a", "2") + word(2, "b", "1")),
              "cycle: 1 -> 2 -> 1");
  EXPECT_SAYS(model.read(word(1, "a", "0") + word(2, "b", "3")),
              "the parent 3 is missing");
  EXPECT_SAYS(model.read(word(1, "a", "0") + word(1, "b", "0")),
              "a blank line must end");
}

TEST(Newick, ReadsLabelsCommentsAndNexus) {
  Model model = anyTree("name");
  EXPECT_EQ(model.read("[&R] (('a, ''b''':1e-3[x[y]],\n c'd)95:0.3,);(e,f)"),
            "N(_ N(95 N(a, 'b') N(c'd)) N(_)) | N(_ N(e) N(f))");
  EXPECT_EQ(anyTree("S").read("(a[&r={1,2},S=\"x,y\"]:1,b:1[&&NHX:D=N:S=z]);"),
            "N(_ N(x,y) N(z))");
  EXPECT_EQ(model.read("#NEXUS\nbegin taxa; tree x = y; end;\nBEGIN TREES; "
                       "translate 1 a, 2 'b c';\n"
                       "tree * one [&p=1] = [&U] (1,2)1;\nend;"),
            "N(1 N(a) N(b c))");
  EXPECT_SAYS(model.read("(a,b);\n((a,b),c;"),
              "f:2:1: error: this '(' is never closed");
  EXPECT_SAYS(model.read("(a b,c);"), "needs single quotes");
  EXPECT_SAYS(model.read("(a:x,c);"), "expected a branch length");
}

TEST(Newick, AttachesEachSequenceOnce) {
  Scratch scratch;
  Model model = Model()
                    .node("T", {{"sequence", real({2, 4})},
                                {"mass", real(), Arity::Optional}})
                    .node("S", {{"c", {}, Arity::List}})
                    .takes({{"t"}});
  model.options.attach = {
      scratch.write("a.fasta", ">a first\nA\nr\n>b c\n-U\n>d\nA\n"),
      scratch.write("a.csv", "Name;Mass\na;1,5\n")};
  const std::string tree = "S(T(1,0,0,0,1,0,1,0 1.5) T(1,1,1,1,0,0,0,1 _))";
  ASSERT_EQ(model.read("(a,b_c);(a,'b c');"), tree + " | " + tree);
  EXPECT_EQ(model.data.columns[0].pool.size(), sizeof(double) * 3 * 8);
  EXPECT_SAYS(model.read("(a,z);"), "the name 'z' is not in");
  EXPECT_SAYS(model.read("(a,d);"),
              "a.fasta:6:1: error: the sequence has 1 site");
}

TEST(Table, ReadsWhatSpreadsheetsSave) {
  Model model = anyTree("label", {{"my_y", real()}, {"t"}});
  for (const char *text :
       {"my_y,t\n1.5,(a b)\n", "1.5\t(a b)", "1,5;(a b)\n",
        "Results\n\nT;note; My Y\n\"(a b)\";\"x;\"\"\n\";1,5;\n;;\n",
        "sep=|\nt|my_y\n(a b)|15E-1"})
    for (const char *name : {"f.csv", "f.TSV", "f"})
      EXPECT_EQ(model.read(text, name), "1.5 N(a)") << text << name;
  EXPECT_SAYS(model.read("my_y,t\n\"1,500\",(a b)"), "may be a decimal comma");
  EXPECT_SAYS(model.read("my_y;t\n1,5;(a b)\n1.500;(a b)"), "f:3:1: error");
  EXPECT_SAYS(model.read("my_y,t\n1,(a,b);"), "needs double quotes");
  EXPECT_SAYS(model.read("y,t\n1,(a b)"), "no column 'my_y'");
  EXPECT_SAYS(model.read("my_y,t\n,(a b)"),
              "f:2:1: error: the example has no value for 'my_y'");
  model.needs.columns[1] = false;
  EXPECT_EQ(model.read("(a b)", "f.tsv"), "_ N(a)");
}

TEST(Table, ReadsJsonInCells) {
  EXPECT_SAYS(sums().read("t\n\"{\"\"x\"\": \"\"one\"\"}\"", "f.csv"),
              "f.csv:2:10: error: expected a number");
  EXPECT_EQ(
      anyTree("w", {{"plan", {}, Arity::One, "Plan"}, {"ms", real()}})
          .read("id,json\n0,\"{\"\"Plan\"\": {\"\"w\"\": 1}, \"\"ms\"\": 2}\"",
                "f.csv"),
      "N(1) 2");
}

TEST(Limits, TakesAMillionNodesDeepOrWide) {
  constexpr int size = 1'000'000;
  std::string chain, fan;
  for (int i = 1; i <= size; ++i) {
    chain += word(i, "a", std::to_string(i - 1));
    fan += word(i, "a", i == 1 ? "0" : "1");
  }
  Model model = anyTree("none");
  auto check = [&](const std::string &text, int height) {
    ASSERT_EQ(model.read(text), "large");
    EXPECT_EQ(model.data.numNodes(), size);
    EXPECT_EQ(model.data.height[0], height);
  };
  check(chain, size - 1);
  check(repeat("(a ", size) + "b" + repeat(")", size), size - 1);
  check(repeat("(", size - 1) + "a" + repeat(")", size - 1) + ";", size - 1);
  check(repeat("{\"c\":[", size) + repeat("]}", size), size - 1);
  check(fan, 1);
  check("(a" + repeat("(a b)", size - 1) + ")", 1);
  check("(a" + repeat(",a", size - 2) + ");", 1);
  check("{\"c\":[{}" + repeat(",{}", size - 2) + "]}", 1);
}

TEST(Limits, ReadsOrRefusesDamagedText) {
  const std::vector<std::pair<std::string, std::string>> samples = {
      {"f", "( (S (A b) (C d)) )\n(f x (g y))\n"},
      {"f", word(1, "a", "2") + word(2, "b", "0") + "\n# y = 1\n" +
                word(1, "a", "0")},
      {"f", "#NEXUS\nbegin trees; translate 1 'a', 2 b; tree t = [&x={1}] "
            "(1:1,(2,c)d);"},
      {"f",
       R"([{"c": [{"$id": "a", "name": "\ud800\n"}, {"$ref": "a"}], "y": [1, 2]}])"},
      {"f.csv", "t;y\n\"{\"\"c\"\": []}\";1,5 2\n\"(a,b);\";[1,2]\n"}};
  constexpr std::string_view marks = "()[]{},;:'\"\\\t\n #=1a\xC3";
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  Model model = anyTree("name", {{"t"}, {"y", real({2}), Arity::Optional}});
  for (int round = 0; round < 5000; ++round) {
    auto [name, text] = samples[round % samples.size()];
    for (size_t edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits)
      text.replace(random() % text.size(),
                   random() % 4 ? random() % 2 : random() % 99, random() % 2,
                   marks[random() % marks.size()]);
    model.options.skipInvalid = random() % 2;
    std::string result = model.read(text, name);
    ASSERT_TRUE(result.starts_with("N(") || result.starts_with(name + ":") ||
                result == "error: the data has no examples")
        << text << "\n"
        << result;
  }
}

} // namespace
} // namespace espalier::testing
