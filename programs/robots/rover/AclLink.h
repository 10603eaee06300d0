// The board's end of the line protocol of `--robot serial:ROBOT.toml`. Copy it unchanged beside your sketch.
//
// A command is good until the watchdog's time after the clock that it quotes, so one that was held up on the
// way is never obeyed. If that time runs out while anything moves, everything rests until the host says hello.
#pragma once

#include <Arduino.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct AclAction {
  const char *name;
  uint8_t parameters;
  void (*run)(const float *arguments);  // called for every command that has the action
  void (*rest)();
};

class AclLink : private Print {
 public:
  template <size_t Count>
  AclLink(Stream &port, const AclAction (&actions)[Count], void (*sense)())
      : port_(port), actions_(actions), count_(Count), sense_(sense) {
    static_assert(Count <= 32, "at most 32 actions");
  }

  // Call at the end of setup().
  void begin() { rest(ALL); }

  // Call on every pass of loop(). Nothing else there may take long, because this is also the watchdog.
  void poll() {
    watch();
    for (int waiting = port_.available(); waiting > 0; waiting--) take(port_.read());
    if (now() - reported_ >= period_) {
      reported_ = now();
      open("R ");
      print(reported_);
      print(state_ == NEW ? " new" : state_ == HALTED ? " halted" : isFresh(quoted_) ? " ok" : " late");
      sense_();
      close();
    }
  }

  // Call these from `sense`, once for each sensor. NAN is a missing reading. Text may have no space or $.
  void report(const char *name, double value, int decimals = 3) {
    key(name);
    print(value, decimals);
  }
  void reportText(const char *name, const char *text) {
    key(name);
    print(text);
  }

 private:
  enum State { NEW, ARMED, HALTED };
  static const uint32_t ALL = 0xFFFFFFFF;
  static const int VERSION = 1;
  static const size_t LONGEST = 160, MOST_ARGUMENTS = LONGEST / 10;

  Stream &port_;
  const AclAction *actions_;
  uint8_t count_;
  void (*sense_)();
  State state_ = NEW;
  uint32_t running_ = 0;  // a bit for each action
  uint32_t period_ = 100, watchdog_ = 0, quoted_ = 0, reported_ = 0;
  char line_[LONGEST];
  size_t length_ = LONGEST;  // LONGEST while there is no line to add to
  uint16_t sent_ = 0;        // the checksum of the line that is going out

  static uint32_t now() { return millis(); }
  bool isFresh(uint32_t clock) const { return now() - clock <= watchdog_; }

  void watch() {
    if (running_ && !isFresh(quoted_)) halt();
  }

  void halt() {
    rest(ALL);
    state_ = HALTED;
  }

  void rest(uint32_t which) {
    for (uint8_t i = 0; i < count_; i++)
      if (which >> i & 1) actions_[i].rest();
    running_ &= ~which;
  }

  // CRC-16/CCITT-FALSE.
  static uint16_t checksum(uint16_t sum, uint8_t next) {
    sum ^= uint16_t(next) << 8;
    for (uint8_t bit = 0; bit < 8; bit++) sum = sum & 0x8000 ? sum << 1 ^ 0x1021 : sum << 1;
    return sum;
  }

  void take(char next) {
    if (next == '$') {
      length_ = 0;
    } else if (next == '\n') {
      if (isSound()) obey();
      length_ = LONGEST;
    } else if (next != '\r' && length_ < LONGEST) {
      line_[length_++] = next;
    }
  }

  // If it is, the checksum is cut off.
  bool isSound() {
    if (length_ < 6 || length_ >= LONGEST || line_[length_ - 5] != '*') return false;
    line_[length_] = line_[length_ - 5] = '\0';
    uint16_t sum = 0xFFFF;
    for (size_t i = 0; i < length_ - 5; i++) sum = checksum(sum, line_[i]);
    const char *digits = line_ + length_ - 4;
    return strspn(digits, "0123456789ABCDEFabcdef") == 4 && strtoul(digits, nullptr, 16) == sum;
  }

  void obey() {
    char *text = line_ + 1;
    if (line_[0] == 'H') greet(text);
    if (line_[0] == 'C') command(text);
  }

  void greet(char *text) {
    halt();
    if (strtoul(text, &text, 10) == VERSION) {
      period_ = strtoul(text, &text, 10);
      watchdog_ = strtoul(text, &text, 10);
      quoted_ = now();
      state_ = ARMED;
    }
    open("I ");
    print(VERSION);
    for (uint8_t i = 0; i < count_; i++) {
      key(actions_[i].name);
      print(int(actions_[i].parameters));
    }
    close();
  }

  void command(char *text) {
    uint32_t clock = strtoul(text, &text, 10), named = 0;
    watch();
    if (!*text) rest(running_);  // however old it is
    if (state_ != ARMED || !isFresh(clock)) return;
    if (!walk(text, named, false)) return halt();
    quoted_ = clock;
    rest(running_ & ~named);
    walk(text, named, true);
    running_ = named;
  }

  // Through " name=1,2 name=...": once to check all of it, and once to run it.
  bool walk(char *text, uint32_t &named, bool run) {
    while (*text == ' ') {
      size_t length = strcspn(++text, "=");
      uint8_t i = 0;
      while (i < count_ && (strlen(actions_[i].name) != length || strncmp(text, actions_[i].name, length))) i++;
      if (i == count_ || !text[length] || actions_[i].parameters > MOST_ARGUMENTS) return false;
      text += length + 1;
      float arguments[MOST_ARGUMENTS];
      for (uint8_t n = 0; n < actions_[i].parameters; n++) {
        if (n && *text++ != ',') return false;
        char *start = text;
        arguments[n] = strtod(start, &text);
        if (text == start || !isfinite(arguments[n])) return false;
      }
      named |= uint32_t(1) << i;
      if (run) actions_[i].run(arguments);
    }
    return !*text;
  }

  size_t write(uint8_t next) override {
    sent_ = checksum(sent_, next);
    return port_.write(next);
  }

  void open(const char *kind) {
    port_.write('$');
    sent_ = 0xFFFF;
    print(kind);
  }

  void key(const char *name) {
    print(" ");
    print(name);
    print("=");
  }

  void close() {
    port_.write('*');
    for (int shift = 12; shift >= 0; shift -= 4) port_.write("0123456789ABCDEF"[sent_ >> shift & 15]);
    port_.write('\n');
  }
};
