int serve();

int main() { return serve(); }
