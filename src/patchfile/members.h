/* The names of the members of a .patch file, for the code that reads one and that builds one. */
#ifndef PATCHFILE_MEMBERS_H
#define PATCHFILE_MEMBERS_H

#define METADATA_MEMBER "metadata.tar"
#define SOFTWARE_MEMBER "software.tar"
#define CHECKSUM_MEMBER "signature"
#define SIGNATURE_MEMBER "signature.v2"
#define METADATA_FILE "metadata.xml"
#endif
