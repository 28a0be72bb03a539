#include "support/staging.h"

#include "helpers.h"

namespace onnxport {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using StagingTest = InFolder;

void put(const fs::path& path, std::string_view text) {
  OutputFile file(path, path);
  file.write(text);
  file.close();
}

TEST_F(StagingTest, NothingChangesWithoutACommit) {
  put(folder / "m.onnx", "older");
  put(Staging(folder / "m.onnx").model(), "newer");
  EXPECT_THAT(listing(), ElementsAre("m.onnx"));
  EXPECT_EQ(read("m.onnx"), "older");
}

TEST_F(StagingTest, ALinkOutOfItsFolderIsReplaced) {
  fs::create_directory(folder / "store");
  std::ofstream(folder / "store/blob") << "old";
  fs::create_symlink("store/blob", folder / "link");
  Staging staging(folder / "link");
  std::ofstream(staging.model()) << "newer";
  staging.commit();
  EXPECT_FALSE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(fs::file_size(folder / "store/blob"), 3);
}

TEST_F(StagingTest, ACommitKeepsLinksAndPermissions) {
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  put(folder / "m.onnx", "older");
  fs::permissions(folder / "m.onnx", private_file);
  fs::create_symlink("m.onnx", folder / "link");
  Staging staging(folder / "link");
  put(staging.model(), "newer");
  put(staging.data(), "weights");
  staging.commit();
  EXPECT_EQ(read("m.onnx") + read("m.onnx.data"), "newerweights");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(fs::status(folder / "m.onnx.data").permissions(), private_file);
}

TEST_F(StagingTest, AFailedCommitPutsTheOlderDataBack) {
  put(folder / "m.onnx.data", "older");
  Staging staging(folder / "m.onnx");
  put(staging.model(), "newer");
  put(staging.data(), "newer");
  fs::create_directories(folder / "m.onnx" / "in the way");
  EXPECT_THAT(error_of([&] { staging.commit(); }), HasSubstr("cannot write"));
  EXPECT_EQ(read("m.onnx.data"), "older");
}

TEST_F(StagingTest, RefusesWhatIsNoFile) {
  for (const fs::path& path : {folder, folder / "", folder / "absent" / "m.onnx", fs::path()})
    EXPECT_THAT(error_of([&] { const Staging staging(path); }), HasSubstr("cannot write")) << path;
  EXPECT_TRUE(listing().empty());
}

TEST(Diagnostic, ShowsTheLineAndSpellsOutControlCharacters) {
  const Error error = Error("code", "bad \x1b[2J")
                          .at({"/p/net.py", "net.py", 12, "head", "y = f(x)"})
                          .help("do this");
  EXPECT_EQ(error.diagnostic.render(), R"(error[code]: bad \x1b[2J
  --> /p/net.py:12
12 | y = f(x)
   = note: in module `head`
   = help: do this)");
}

}  // namespace
}  // namespace onnxport
