#include "tests/support/command.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <reproc++/drain.hpp>
#include <system_error>

#include "runtime/files.h"

namespace qtune::test {
namespace {

void check(std::error_code error) {
  if (error) throw std::system_error(error, "child process");
}

}  // namespace

Command::Command(const Words& words, const std::filesystem::path& folder, const Environment& environment) {
  Environment merged = environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    merged.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  reproc::options options;
  options.env.behavior = reproc::env::empty;
  options.env.extra = merged;
  options.working_directory = folder.c_str();
  options.redirect.in.type = reproc::redirect::discard;
  options.redirect.err.type = reproc::redirect::pipe;
  options.deadline = reproc::milliseconds(300'000);
  options.stop.first = {reproc::stop::kill, reproc::infinite};
  check(process_.start(words, options));
}

void Command::signal(int number) { kill(process_.pid().first, number); }

Finished Command::finish() {
  Finished finished{};
  check(reproc::drain(process_, reproc::sink::string(finished.out), reproc::sink::string(finished.err)));
  finished.status = process_.wait(reproc::deadline).first;
  return finished;
}

void bind_children_by_permissions() {
  if (geteuid() == 0 && prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) != 0) check({errno, std::generic_category()});
}

void write_script(const std::filesystem::path& path, const std::string& body) {
  write_file(path, "#!/bin/sh\n" + body + "\n");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
}

}  // namespace qtune::test
