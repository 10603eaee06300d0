// The rover's sketch on the host, with standard input and output as its serial port.
//
// It notes the left motor's power in ./journal, and acts out what ./trouble says. With the argument `stepped`
// it has no clock: each byte 0x80 + n of its input is n milliseconds, and it prints the power as it changes.
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include <string>

#include "rover.ino"

Stream Serial;

static bool stepped;
static uint32_t clock_ms = 0xFFFFFFFF - 300;  // so that every test sees it wrap
static std::string trouble, input, output;
static int levels[20];

static double seconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

int Stream::available() { return input.size(); }
int Stream::read() {
  unsigned char next = input[0];
  input.erase(0, 1);
  return next;
}
size_t Stream::write(uint8_t next) {
  output += next;
  return 1;
}

unsigned long millis() { return clock_ms; }
void pinMode(int, int) {}
void digitalWrite(int pin, int level) { levels[pin] = level; }
int digitalRead(int) { return trouble == "bumped" ? LOW : HIGH; }
int analogRead(int) { return 682; }

void analogWrite(int pin, int duty) {
  if (pin != LEFT_PWM) return;
  int power = levels[LEFT_REVERSE] ? -duty : duty;
  if (stepped) {
    output += "power " + std::to_string(power) + "\n";
  } else if (FILE *journal = fopen("journal", "a")) {
    fprintf(journal, "[%f, %d]\n", seconds(), power);
    fclose(journal);
  }
}

static void send() {
  if (trouble != "silent" && ::write(1, output.data(), output.size()) < 0) perror("write");
  output.clear();
}

static void step() {
  for (int next; (next = getchar()) != EOF; loop()) {
    if (next >= 0x80) clock_ms += next - 0x80;
    else input += char(next);
  }
  send();
}

static void run() {
  uint32_t began = clock_ms - uint32_t(uint64_t(seconds() * 1000));
  for (;; usleep(4000)) {
    char text[4096] = "";
    if (FILE *file = fopen("trouble", "r")) {
      if (!fgets(text, sizeof text, file)) text[0] = 0;
      fclose(file);
    }
    trouble = text;
    if (trouble == "unplugged") return;
    if (trouble == "reset") {
      unlink("trouble");
      execl("/proc/self/exe", "board", nullptr);
    }
    pollfd port = {0, POLLIN, 0};
    if (trouble != "deaf" && poll(&port, 1, 0) > 0) {
      ssize_t count = ::read(0, text, sizeof text);
      if (count > 0) input.append(text, count);
    }
    if (trouble == "booting") {
      if (!input.empty()) return;  // as a bootloader that any byte keeps from starting the sketch
      continue;
    }
    clock_ms = began + uint32_t(uint64_t(seconds() * 1000));
    loop();
    send();
  }
}

int main(int count, char **) {
  stepped = count > 1;
  setup();
  stepped ? step() : run();
}
