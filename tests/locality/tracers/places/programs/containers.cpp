// A header's function comes first in this file's code, as addr2line does not expect.
#include <algorithm>
#include <unordered_map>
#include <vector>

struct Field {
    std::vector<double> values;
    explicit Field(size_t count) : values(count, 1) {}
};

int main() {
    Field density(3000);                // density
    Field pressure(4000);               // pressure
    std::unordered_map<int, int> table;
    std::vector<int> grown;
    for (int key = 0; key < 3000; key++) table[key * 7] = key;        // table
    for (int key = 0; key < 3000; key++) grown.push_back(key * 91 % 1009); // grown
    std::sort(grown.begin(), grown.end());                            // sorts
    std::make_heap(grown.begin(), grown.end());                       // heap
    return density.values[grown[0]] != pressure.values[table.size()];
}
