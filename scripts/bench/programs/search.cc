// Takes a compiler deep into templates.
#include <iostream>
#include <map>
#include <regex>
int main(int, char **argv)
{
    std::map<std::string, bool> matches;
    matches[argv[1]] = std::regex_search(argv[1], std::regex(argv[2]));
    std::cout << matches.size();
}
