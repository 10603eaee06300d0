// A rover with two motors on an H-bridge, a bumper, a horn and a battery gauge. robot.toml describes it to ACL.
#include "AclLink.h"

const int LEFT_PWM = 5, LEFT_REVERSE = 4, RIGHT_PWM = 6, RIGHT_REVERSE = 7;
const int BUMPER = 2, HORN = 8, BATTERY = A0;
const float VOLTS_A_COUNT = 3 * 5.0 / 1023;  // behind a divider of one in three

void setMotor(int pwm, int reverse, float effort) {
  digitalWrite(reverse, effort < 0);
  analogWrite(pwm, int(255 * fmin(fabs(effort), 1)));
}

void setWheels(float forward, float turn) {
  setMotor(LEFT_PWM, LEFT_REVERSE, forward - turn);
  setMotor(RIGHT_PWM, RIGHT_REVERSE, forward + turn);
}

void drive(const float *arguments) { setWheels(arguments[0], arguments[1]); }
void stopWheels() { setWheels(0, 0); }
void honk(const float *) { digitalWrite(HORN, HIGH); }
void stopHorn() { digitalWrite(HORN, LOW); }

const AclAction ACTIONS[] = {
    {"drive", 2, drive, stopWheels},
    {"honk", 0, honk, stopHorn},
};

void sense();
AclLink host(Serial, ACTIONS, sense);

bool bumped = false;  // at any time since the last report, so that a short press is not lost

void sense() {
  host.report("bump", bumped, 0);
  bumped = false;
  host.report("battery", analogRead(BATTERY) * VOLTS_A_COUNT, 2);
}

void setup() {
  const int outputs[] = {LEFT_PWM, LEFT_REVERSE, RIGHT_PWM, RIGHT_REVERSE, HORN};
  for (int pin : outputs) pinMode(pin, OUTPUT);
  pinMode(BUMPER, INPUT_PULLUP);
  Serial.begin(115200);
  host.begin();
}

void loop() {
  bumped |= digitalRead(BUMPER) == LOW;
  host.poll();
}
