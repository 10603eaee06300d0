// As much of the Arduino core as the sketch uses, for compiling it on the host. board.cpp has the rest.
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum { LOW, HIGH, OUTPUT = 1, INPUT_PULLUP, A0 = 14 };

class Print {
 public:
  virtual size_t write(uint8_t) = 0;
  void print(const char *text) {
    while (*text) write(*text++);
  }
  void print(int value) { formatted("%d", value); }
  void print(unsigned value) { formatted("%u", value); }
  void print(double value, int decimals) { formatted("%.*f", decimals, value); }

 private:
  template <typename... Values>
  void formatted(const char *format, Values... values) {
    char text[64];
    snprintf(text, sizeof text, format, values...);
    print(text);
  }
};

class Stream : public Print {
 public:
  void begin(long) {}
  int available();
  int read();
  size_t write(uint8_t) override;
};

extern Stream Serial;
unsigned long millis();
void pinMode(int pin, int mode);
void digitalWrite(int pin, int level);
void analogWrite(int pin, int duty);
int digitalRead(int pin);
int analogRead(int pin);
