// redlockpp._native: the C++ API in the shape that the Python package builds on.

#include "election.hpp"

namespace redlock::python {
namespace {

using Names = std::vector<std::string>;

ClientOptions client_options(const py::dict& given) {
    auto options = read_options<ClientOptions>(given);
    options.observer = log_event;
    return options;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 sets the signature.
void translate(std::exception_ptr thrown) {
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const Error& error) {
        const py::object type =
            py::module_::import("redlockpp._errors").attr("with_code")(error.code().value());
        PyErr_SetObject(type.ptr(), to_python(std::string{error.what()}).ptr());
    }
}

void bind_post(py::module_& module) {
    py::class_<Mailbox>(module, "Mailbox")
        .def("post", [](Mailbox& box, Address address) { box.post({address}); })
        .def("take", [](Mailbox& box) {
            py::list letters;
            for (const Letter& letter : without_gil([&] { return box.take(); })) {
                letters.append(py::make_tuple(letter.address, static_cast<int>(letter.level),
                                              py::bytes{letter.line}));
            }
            return letters;
        });
    module.def("new_mailboxes", [] {
        post = new Post;
        return py::make_tuple<py::return_value_policy::reference>(&post->wakeups, &post->events);
    });
    module.def("log_from", [](int level) { post->least_level = binding::Level{level}; });
}

void bind_holding(py::module_& module) {
    py::class_<Pending>(module, "Pending")
        .def("result", &Pending::result)
        .def("cancel", &Pending::cancel);
    py::class_<Source>(module, "Source")
        .def("acquire", &Source::acquire)
        .def("start_acquire", &Source::start_acquire);

    py::class_<LeaseView>(module, "View")
        .def("name", [](const LeaseView& view) { return to_python(view.name()); })
        .def("token", &LeaseView::token)
        .def("held", &LeaseView::held)
        .def("check", &LeaseView::check)
        .def("key", [](const LeaseView& view,
                       const std::string& name) { return to_python(view.key(name)); })
        .def("owner", [](const LeaseView& view,
                         const std::string& name) { return to_python(view.owner(name)); })
        .def("time_left",
             [](const LeaseView& view) {
                 const Seconds left = view.valid_until() - std::chrono::steady_clock::now();
                 return std::max(left.count(), 0.0);
             })
        .def("on_lost", [](const LeaseView& view, Address address) {
            view.on_lost([address] { post->events.post({address}); });
        });

    py::class_<Hold>(module, "Hold")
        .def("view", [](const Hold& hold) { return hold.view; })
        .def("release", &Hold::release)
        .def("abandon", &Hold::abandon)
        .def("start_release",
             [](Hold& hold, Address address) {
                 Pending pending;
                 Lease{std::move(hold.lease())}.async_release(pending.callback(address),
                                                              Delivery::at_once);
                 return pending;
             })
        .def("start_extend", [](Hold& hold, double duration, Address address) {
            Pending pending;
            hold.lease().async_extend(Seconds{duration}, pending.callback(address),
                                      Delivery::at_once);
            return pending;
        });
}

void bind_election(py::module_& module) {
    py::class_<Term>(module, "Term").def("lease", &Term::lease).def("wait_for", wait_in_term);
    py::class_<Office>(module, "Office")
        .def("term", [](const Office& office) { return office.term; })
        .def("start_leaving", start_leaving);
    py::class_<Election>(module, "Election")
        .def("start_campaign", start_campaign)
        .def("resign", &Election::resign)
        .def("leader", [](const Election& election) {
            const auto leader = without_gil([&] { return election.leader(); });
            return leader ? to_python(*leader) : py::none{};
        });
}

void bind_locks(py::class_<Client>& client) {
    using Name = const std::string&;
    using Options = const py::dict&;
    client
        .def("mutex",
             [](const Client& self, Name name, Options options) {
                 return Source{self.mutex(name, read_options(options))};
             })
        .def("shared_mutex",
             [](const Client& self, Name name, Options options) {
                 const SharedMutex mutex = self.shared_mutex(name, read_options(options));
                 return std::pair{Source{mutex}, Source{mutex.readers()}};
             })
        .def("multi_mutex",
             [](const Client& self, const Names& names, Options options) {
                 return Source{self.multi_mutex(names, read_options(options))};
             })
        .def("semaphore",
             [](const Client& self, Name name, std::size_t permits, std::size_t weight,
                Options options) {
                 return Source{
                     self.semaphore(name, permits, read_options(options)).weighted(weight)};
             })
        .def("election", [](const Client& self, Name name,
                            Options options) { return self.election(name, read_options(options)); })
        .def("once_per_period",
             [](const Client& self, Name name, py::handle period, int on_crash, Options options) {
                 return Source::of_job(self.once_per_period(name, milliseconds_of(period, "period"),
                                                            OnCrash{on_crash},
                                                            read_options(options)));
             })
        .def("once_for",
             [](const Client& self, Name name, py::handle memory, int on_crash, Options options) {
                 return Source::of_job(self.once_for(name, milliseconds_of(memory, "memory"),
                                                     OnCrash{on_crash}, read_options(options)));
             });
}

void bind_client(py::module_& module) {
    using Text = const std::string&;
    const py::call_guard<WithoutGil> blocks;
    py::class_<Client> client{module, "Client"};
    bind_locks(client);
    client
        .def(py::init([](Text url, const py::dict& options) {
            return Client{url, client_options(options)};
        }))
        .def_static("quorum",
                    [](const Names& urls, const py::dict& options) {
                        return Client::quorum(urls, client_options(options));
                    })
        .def("ping", &Client::ping, blocks)
        .def("close", &Client::close, blocks)
        .def("force_release", &Client::force_release, blocks)
        .def("force_release_holder", &Client::force_release_holder, blocks)
        .def("inspect",
             [](const Client& self, Text name) {
                 return to_python(without_gil([&] { return self.inspect(name); }));
             })
        .def("list",
             [](const Client& self, Text pattern) {
                 return to_python(without_gil([&] { return self.list(pattern); }));
             })
        .def("deadlocks",
             [](const Client& self) {
                 return to_python(without_gil([&] { return self.deadlocks(); }));
             })
        .def("diagnose", [](const Client& self) {
            return to_python(without_gil([&] { return self.diagnose(); }));
        });
}

}  // namespace
}  // namespace redlock::python

PYBIND11_MODULE(_native, module) {
    using namespace redlock::python;
    py::register_local_exception_translator(translate);
    module.def("version", &redlock::version);
    module.def("process_label", &redlock::process_label);
    module.def("seconds", [](py::handle time, const std::string& what) {
        return seconds_of(time, what).count();
    });
    bind_post(module);
    bind_holding(module);
    bind_election(module);
    bind_client(module);
}
