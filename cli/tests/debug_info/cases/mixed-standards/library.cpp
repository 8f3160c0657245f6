// Compiled once for each compiler and standard, with another UNIT each time.
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Shape {
  virtual ~Shape() {}
  virtual double area() const { return 0; }
  std::string name;
  std::map<int, std::shared_ptr<Shape>> parts;
  std::vector<bool>::reverse_iterator last;
  std::move_iterator<int *> moving;
  std::function<int(int)> hook;
  std::atomic<int> users;
  std::memory_order order;
  _BitInt(24) colour;
  decltype(sizeof 0) size;
  int scaled(int by) { return [this, by] { return users * by; }(); }
};

int UNIT() {
  Shape shape;
  return shape.scaled(2) + *shape.last;
}
