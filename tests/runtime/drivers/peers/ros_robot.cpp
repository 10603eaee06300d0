// A ROS 2 robot on Fast DDS, with no ROS. It notes the speeds that it is told in ./journal and whole messages in
// ./twists, and acts out what ./trouble says. With an argument it only prints what it would publish.
#include <fastcdr/Cdr.h>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <time.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>

using namespace eprosima::fastdds::dds;
using eprosima::fastcdr::Cdr;
using eprosima::fastcdr::FastBuffer;
using eprosima::fastrtps::rtps::SerializedPayload_t;
using std::string;
using std::vector;

// A message travels through DDS as its serialized bytes.
struct Bytes : TopicDataType {
  explicit Bytes(const string &name) {
    setName(name.c_str());
    m_typeSize = 4096;
    auto_fill_type_information(false);
    auto_fill_type_object(false);
  }
  bool serialize(void *data, SerializedPayload_t *payload) override {
    auto &bytes = *static_cast<string *>(data);
    memcpy(payload->data, bytes.data(), payload->length = bytes.size());
    return true;
  }
  bool deserialize(SerializedPayload_t *payload, void *data) override {
    static_cast<string *>(data)->assign(reinterpret_cast<char *>(payload->data), payload->length);
    return true;
  }
  std::function<uint32_t()> getSerializedSizeProvider(void *) override {
    return [] { return 4096; };
  }
  void *createData() override { return new string; }
  void deleteData(void *data) override { delete static_cast<string *>(data); }
  bool getKey(void *, eprosima::fastrtps::rtps::InstanceHandle_t *, bool) override { return false; }
};

static double position = 1.5;

static void header(Cdr &out, const string &frame) { out << int32_t(12) << uint32_t(34) << frame; }

static void odometry(Cdr &out) {
  std::array<double, 36> covariance{};
  header(out, "odom");
  out << string("base_link") << position << -2.5 << 0.0 << 0.0 << 0.0 << sin(0.25) << cos(0.25) << covariance;
  out << 0.1 << 0.2 << 0.3 << 0.4 << 0.5 << 0.6 << covariance;
}

static void scan(Cdr &out) {
  vector<float> ranges(360, INFINITY);
  ranges[350] = 3.5 - position;
  ranges[5] = 0;  // as some lasers report a failed measurement
  ranges[90] = 0.25;
  header(out, "laser");
  out << 0.f << float(2 * M_PI * 359 / 360) << float(2 * M_PI / 360) << 0.f << 0.2f << 0.125f << 8.f;
  out << ranges << vector<float>();
}

static void joints(Cdr &out) {
  header(out, "");
  out << vector<string>{"hip", "elbow"} << vector<double>{0.5, -0.75} << vector<double>() << vector<double>();
}

static void mode(Cdr &out) { out << string("docked"); }
static void simulated_time(Cdr &out) { out << int32_t(77) << uint32_t(5); }
static void wheel(Cdr &out) { out << true << uint8_t(200) << vector<uint8_t>{1, 2, 6} << int16_t(-300); }

struct Output {
  string topic, type;
  void (*fill)(Cdr &);
  DataWriter *writer;

  string bytes() const {
    char memory[4096] = {};
    FastBuffer buffer(memory, sizeof memory);
    Cdr out(buffer, Cdr::LITTLE_ENDIANNESS, Cdr::DDS_CDR);
    out.serialize_encapsulation();
    fill(out);
    return string(memory, out.getSerializedDataLength());
  }
};

static Output outputs[] = {
    {"rt/odom", "nav_msgs::msg::dds_::Odometry_", odometry},
    {"rt/scan", "sensor_msgs::msg::dds_::LaserScan_", scan},
    {"rt/joint_states", "sensor_msgs::msg::dds_::JointState_", joints},
    {"rt/mode", "std_msgs::msg::dds_::String_", mode},
    {"rt/clock", "rosgraph_msgs::msg::dds_::Clock_", simulated_time},
    {"rt/left/wheel", "my_robot::msg::dds_::Wheel_", wheel},
};

static void print_hex(FILE *file, const string &name, const string &bytes) {
  fprintf(file, "%s ", name.c_str());
  for (unsigned char each : bytes) fprintf(file, "%02x", each);
  fprintf(file, "\n");
}

static double obey(string bytes, bool stamped) {
  FILE *twists = fopen("twists", "a"), *journal = fopen("journal", "a");
  print_hex(twists, stamped ? "TwistStamped" : "Twist", bytes);
  fclose(twists);
  FastBuffer buffer(&bytes[0], bytes.size());
  Cdr in(buffer, Cdr::LITTLE_ENDIANNESS, Cdr::DDS_CDR);
  in.read_encapsulation();
  int32_t stamp;
  string frame;
  double speed;
  if (stamped) in >> stamp >> stamp >> frame;
  in >> speed;
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  fprintf(journal, "[%f, %g]\n", now.tv_sec + now.tv_nsec / 1e9, speed);
  fclose(journal);
  return speed;
}

static string trouble() {
  char text[32] = "";
  if (FILE *file = fopen("trouble", "r")) {
    if (!fgets(text, sizeof text, file)) text[0] = 0;
    fclose(file);
  }
  return text;
}

int main(int count, char **) {
  if (count > 1) {
    for (auto &output : outputs) print_hex(stdout, output.type, output.bytes());
    return 0;
  }
  DomainParticipantQos qos;
  qos.transport().use_builtin_transports = false;  // shared memory would reach outside the namespace
  qos.transport().user_transports.push_back(std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>());
  auto participant = DomainParticipantFactory::get_instance()->create_participant(atoi(getenv("ROS_DOMAIN_ID")), qos);
  auto topic = [&](const string &name, const string &type) {
    TypeSupport(new Bytes(type)).register_type(participant);
    return participant->create_topic(name, type, TOPIC_QOS_DEFAULT);
  };
  auto publisher = participant->create_publisher(PUBLISHER_QOS_DEFAULT);
  for (auto &output : outputs) {
    DataWriterQos writing;
    writing.reliability().kind = output.fill == scan ? BEST_EFFORT_RELIABILITY_QOS : RELIABLE_RELIABILITY_QOS;
    writing.durability().kind = output.fill == mode ? TRANSIENT_LOCAL_DURABILITY_QOS : VOLATILE_DURABILITY_QOS;
    writing.reliable_writer_qos().times.heartbeatPeriod = eprosima::fastrtps::Duration_t(0.1);
    writing.data_sharing().off();
    output.writer = publisher->create_datawriter(topic(output.topic, output.type), writing);
  }
  DataReaderQos reading;
  reading.reliability().kind = RELIABLE_RELIABILITY_QOS;
  reading.history().depth = 10;
  reading.data_sharing().off();
  auto subscriber = participant->create_subscriber(SUBSCRIBER_QOS_DEFAULT);
  DataReader *readers[] = {
      subscriber->create_datareader(topic("rt/plain/cmd_vel", "geometry_msgs::msg::dds_::Twist_"), reading),
      subscriber->create_datareader(topic("rt/cmd_vel", "geometry_msgs::msg::dds_::TwistStamped_"), reading),
  };

  double speed = 0;
  for (int pass = 0; trouble() != "unplugged"; pass++, usleep(10000)) {
    for (auto &reader : readers) {
      if (reader && trouble() == "deaf") subscriber->delete_datareader(reader), reader = nullptr;
      string bytes;
      for (SampleInfo info; reader && reader->take_next_sample(&bytes, &info) == ReturnCode_t::RETCODE_OK;)
        if (info.valid_data) speed = obey(bytes, &reader != readers);
    }
    position += speed * 0.01;
    if (pass % 5 || trouble() == "silent") continue;
    for (auto &output : outputs) {
      string bytes = output.bytes();
      if (output.fill != mode || !pass) output.writer->write(&bytes);
    }
  }
  _exit(0);
}
