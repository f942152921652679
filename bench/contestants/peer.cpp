#include "contestants/peer.hpp"

#include <iostream>

cl_uint Peer::read_word(const Buffer &buffer) {
    cl_uint word = 0;
    read(buffer, Array(&word, 1), Wait::Yes);
    return word;
}

Mirror::Mirror(PeerPtr peer, const Array &array, Flow flow)
    : peer_(std::move(peer)), array_(array), flow_(flow) {
    bool copies = peer_->style.transfer == Transfer::Copy;
    buffer = copies ? peer_->alloc(array.bytes()) : peer_->wrap(array);
    if (copies && flow != Flow::Out) peer_->write(*buffer, array, Wait::Yes);
}

Mirror::~Mirror() {
    try {
        if (on_host_ && peer_->style.transfer == Transfer::Map) to_device();
        if (!on_host_) peer_->finish();
    } catch (const std::exception &error) {
        std::cerr << "bench: releasing a buffer: " << error.what() << '\n';
    }
}

void Mirror::to_device(Wait wait) {
    if (!on_host_) return;
    on_host_ = false;
    if (peer_->style.transfer == Transfer::Map)
        peer_->unmap(*buffer, array_.data());
    else if (flow_ != Flow::Out)
        peer_->write(*buffer, array_, peer_->style.fast ? Wait::No : wait);
}

void Mirror::to_host(Wait wait) {
    on_host_ = true;
    if (peer_->style.transfer == Transfer::Map) {
        // An input is mapped as by a program that is about to replace all of it.
        cl_map_flags flags = flow_ == Flow::In    ? CL_MAP_WRITE_INVALIDATE_REGION
                             : flow_ == Flow::Out ? CL_MAP_READ
                                                  : CL_MAP_READ | CL_MAP_WRITE;
        peer_->map(*buffer, flags, array_.bytes(), wait);
    } else if (flow_ != Flow::In) {
        peer_->read(*buffer, array_, wait);
    }
}

std::shared_ptr<Mirror> mirror(const PeerPtr &peer, const Array &array, Flow flow) {
    return std::make_shared<Mirror>(peer, array, flow);
}
